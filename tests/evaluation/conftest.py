import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

import uqframe as uq


@pytest.fixture(scope="package")
def rows():
    X, y = make_classification(300, 6, flip_y=0.15, weights=[0.7], random_state=0)
    return X, ("class " + y.astype(str)).astype(object)


@pytest.fixture
def forest():
    return RandomForestClassifier(8, max_depth=4, random_state=0)


@pytest.fixture(scope="package")
def two_forests(rows):
    models = {
        "rf": RandomForestClassifier(8, random_state=0),
        "extra": ExtraTreesClassifier(8, random_state=0),
    }
    return uq.compare(models, *rows, cv=3, dataset="toy")
