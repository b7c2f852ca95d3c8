import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import uqframe as uq
from boosting.common import (
    REGISTRY,
    assert_margins,
    assert_reproduces,
    at_thresholds,
    gb,
    hgb,
    mixed,
    problem,
)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        gb(learning_rate=0.37, subsample=0.7),
        gb(init="zero"),
        gb(init=LogisticRegression()),
        gb(n_estimators=50, learning_rate=0.9, n_iter_no_change=2),
        hgb(class_weight="balanced"),
        hgb(max_iter=50, learning_rate=0.9, early_stopping=True, n_iter_no_change=2),
    ],
    ids=repr,
)
def test_probabilities_and_margins_are_the_models(model, classes):
    X, y = problem(classes)
    model.fit(X, np.array(["z", "a", "m"])[y])
    assert_reproduces(model, X)
    outputs, intercept = assert_margins(model, X, model.decision_function(X))
    stages = np.reshape(list(model.staged_decision_function(X)), (-1, *outputs[:, 0].shape))
    np.testing.assert_allclose(outputs.cumsum(axis=1).swapaxes(0, 1) + intercept, stages, atol=1e-9)
    assert (intercept.ndim == 2) == isinstance(getattr(model, "init", None), LogisticRegression)


def test_exponential_loss():
    X, y = problem()
    assert_reproduces(gb(loss="exponential").fit(X, y), X)


def test_thresholds_sparse_rows_and_leaves():
    X, y = problem(3)
    model = gb(n_estimators=3).fit(X, y)
    trees = [estimator.tree_ for estimator in model.estimators_.ravel()]
    pairs = [pair for t in trees for pair in zip(t.feature, t.threshold, strict=True)]
    rows = at_thresholds(X, pairs, np.float32)
    assert_reproduces(model, rows)
    assert_reproduces(model, sparse.csr_matrix(rows * (rows > 0)))
    leaves = uq.compose(model).ensemble.leaves(X)
    np.testing.assert_array_equal(leaves, model.apply(X).reshape(len(X), -1))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_gradient_boosting_refuses_what_the_model_refuses_in_any_row(value, word):
    X, y = problem()
    model = gb().fit(X, y)
    X[200, 1] = value
    with pytest.raises(ValueError, match=word):
        model.predict_proba(X)
    with pytest.raises(ValueError, match=word):
        uq.quantify(model, X)


def test_the_histogram_model_takes_gaps_infinity_and_categories():
    X, y = mixed(3)
    model = hgb(categorical_features="from_dtype").fit(X, y)
    X.loc[:3, "x"] = np.inf
    assert_reproduces(model, X)


def test_the_histogram_model_has_no_leaves():
    X, y = problem()
    model = hgb().fit(X, y)
    with pytest.raises(uq.UnsupportedModelError, match="does not expose its leaves"):
        uq.compose(model).ensemble.leaves(X)
    with pytest.raises(uq.UnsupportedModelError, match="Use members='bootstrap'"):
        uq.compose(model, adapter=REGISTRY.adapter("hist-gradient-boosting", members="leaf-noise"))
