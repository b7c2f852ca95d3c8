import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from uqframe import SecondOpinion


def table(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    X.index = [f"row {at}" for at in range(rows)]
    return X, (2 * X.a + np.sin(2 * X.b) + random.normal(size=rows)).to_numpy()


def graded(numbers):
    return np.array(["low", "middle", "top"])[np.digitize(numbers, [-1, 1])]


@pytest.fixture(scope="session")
def numbers():
    """Training rows and targets, then new ones."""
    return *table(240, 0), *table(1500, 1)


@pytest.fixture(scope="session")
def classes(numbers):
    X, y, X_new, y_new = numbers
    return X, graded(y), X_new, graded(y_new)


@pytest.fixture(scope="session")
def opinion(classes):
    return SecondOpinion(RandomForestClassifier(50, random_state=0)).fit(*classes[:2])


@pytest.fixture(scope="session")
def numeric_opinion(numbers):
    return SecondOpinion(RandomForestRegressor(50, random_state=0)).fit(*numbers[:2])
