import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble, tree

import uqframe as uq

pytestmark = pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeClassifier().get_params(),
    reason="Trees take categories from scikit-learn 1.10 on.",
)
MODELS = [
    ensemble.RandomForestClassifier(5),
    ensemble.ExtraTreesClassifier(5),
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeClassifier(),
    ensemble.RandomForestRegressor(5),
    ensemble.ExtraTreesRegressor(5),
]
random = np.random.default_rng(0)
CODES = random.integers(70, size=900)
y = ((CODES % 3 == 0) ^ (random.random(900) < 0.1)).astype(int)
NOISE = random.normal(size=900)
GAPS = random.random(900) < 0.1


def words(gap):
    return pd.Series(
        [gap if g else f"w{c}" for c, g in zip(CODES, GAPS, strict=True)], dtype=object
    )


TABLES = {
    "codes": np.column_stack([np.where(GAPS, np.nan, CODES * 7), NOISE]),
    "categories": pd.DataFrame({"kind": words(np.nan).astype("category"), "x": NOISE}),
    "text with None": pd.DataFrame({"kind": words(None), "x": NOISE}),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_arrays_alone_give_the_models_leaves(model, form):
    X, seen = TABLES[form], CODES < 64  # the other categories come only later
    model.set_params(categorical_features=[0], random_state=0).fit(X[seen], y[seen])
    saved = pickle.dumps(uq.compose(model))
    assert b"sklearn" not in saved
    bound = pickle.loads(saved).ensemble
    assert_array_equal(bound.leaves(X), model.apply(X).reshape(len(X), -1))
    assert_array_equal(bound.members(X).point, getattr(model, "predict_proba", model.predict)(X))


def test_the_detector_names_a_new_category():
    X = TABLES["categories"]
    model = ensemble.RandomForestClassifier(5, categorical_features="from_dtype").fit(X, y)
    assessed = uq.NoveltyDetector(model).fit(X).assess([{"kind": "other", "x": 0.0}])
    assert assessed["p_value"][0] < 0.01
    assert "kind='other' was never seen" in assessed["reason"][0]
