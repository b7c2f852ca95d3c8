"""Data, small models and comparisons that the tests of boosters and wrappers share."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

import uqframe as uq

REGISTRY = uq.Registry.discover()


def problem(classes=2, rows=300, gaps=0.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(0, 0.7, rows)
    y = np.digitize(signal, np.quantile(signal, sorted([0.7, 0.25, 0.45][: classes - 1])))
    X[random.random(X.shape) < gaps] = np.nan
    return X, y


def named(X):
    return pd.DataFrame(X, columns=["a", "b b", "c", "d"])


def mixed(classes=2):
    """A frame with gaps, text categories and integer categories, all of which matter."""
    random = np.random.default_rng(0)
    color, size = random.integers(4, size=400), random.integers(3, size=400)
    x = random.normal(size=400)
    signal = x + 2 * (color % 2) + 1.5 * (size == 1) + random.normal(0, 0.5, 400)
    color[::17], x[::13] = -1, np.nan
    frame = pd.DataFrame(
        {
            "x": x,
            "color": pd.Categorical.from_codes(color, ["red", "blue", "green", "grey"]),
            "size": pd.Categorical.from_codes(size, [10, 20, 30]),
        }
    )
    return frame, np.digitize(signal, [1.0, 2.5][: classes - 1])


def xgb(**options):
    return xgboost.XGBClassifier(**{"n_estimators": 8, "max_depth": 3, "n_jobs": 1} | options)


def lgbm(**options):
    defaults = {"n_estimators": 8, "num_leaves": 6, "n_jobs": 1, "verbose": -1}
    return lightgbm.LGBMClassifier(**defaults | options)


CAT = {"iterations": 8, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def cat(**options):
    return catboost.CatBoostClassifier(**CAT | options)


def gb(**options):
    return GradientBoostingClassifier(**{"n_estimators": 8, "random_state": 0} | options)


def hgb(**options):
    return HistGradientBoostingClassifier(**{"max_iter": 8, "random_state": 0} | options)


BOOSTERS = {
    "xgboost": xgb,
    "lightgbm": lgbm,
    "catboost": cat,
    "gradient-boosting": gb,
    "hist-gradient-boosting": hgb,
}


def regressor(kind, like):
    """A maker of this regressor, as small as the classifier `like`."""
    given = {name: value for name, value in like().get_params().items() if value is not None}
    kept = [
        "n_estimators",
        "max_depth",
        "num_leaves",
        "n_jobs",
        "verbose",
        "max_iter",
        "random_state",
    ]
    defaults = CAT if like is cat else {name: given[name] for name in kept if name in given}
    return lambda **options: kind(**defaults | options)


REGRESSORS = {
    "xgboost": regressor(xgboost.XGBRegressor, xgb),
    "lightgbm": regressor(lightgbm.LGBMRegressor, lgbm),
    "catboost": regressor(catboost.CatBoostRegressor, cat),
    "gradient-boosting": regressor(GradientBoostingRegressor, gb),
    "hist-gradient-boosting": regressor(HistGradientBoostingRegressor, hgb),
}


def assert_reproduces(model, X, proba=None, **options):
    """Every row's probabilities and label are the model's own, or else those of `proba`."""
    members = uq.compose(model, **options).members(X)
    if proba is None:
        proba, labels = model.predict_proba(X), np.ravel(model.predict(X))
    else:
        proba = np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
        labels = proba.argmax(axis=1)
    np.testing.assert_allclose(members.point, proba / proba.sum(1, keepdims=True), 0, 1e-5)
    np.testing.assert_array_equal(members.prediction, labels)
    return members


def assert_margins(model, X, margins):
    outputs, intercept = uq.compose(model).ensemble.tree_outputs(X)
    expected = np.reshape(margins, (len(outputs), -1))
    np.testing.assert_allclose(outputs.sum(axis=1) + intercept, expected, 0, 1e-5)
    return outputs, intercept


def assert_same_members(first, second):
    np.testing.assert_array_equal(first.proba, second.proba)
    np.testing.assert_array_equal(first.prediction, second.prediction)


def at_thresholds(X, splits, dtype):
    """For each (feature, threshold), rows on it and one step of `dtype` to either side."""
    blocks = []
    for feature, threshold in splits:
        exact = dtype(threshold)
        for value in (threshold, exact, *np.nextafter(exact, np.array([-np.inf, np.inf], dtype))):
            blocks.append(X[:12].copy())
            blocks[-1][:, feature] = value
    return np.vstack(blocks)


def logit(members):
    return np.log(members.proba[:, :, 1] / members.proba[:, :, 0])


def notes(model, X, *measures, **options):
    return " ".join(uq.quantify(model, X, *measures, **options).attrs["notes"])
