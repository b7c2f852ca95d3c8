"""A tree's counts come from that tree, however its forest was put together."""

import numpy as np
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import uqframe as uq

random = np.random.default_rng(0)
X = random.normal(size=(4000, 3))
y = (X[:, 0] + random.normal(size=4000) > 0.8).astype(int)


def smoothed(tree, rows, drawn):
    """Laplace's rule on the tree's own weights, scaled so that the root holds `drawn` rows."""
    leaves, weights = tree.apply(rows.astype(np.float32)), tree.tree_.weighted_n_node_samples
    size = (weights[leaves] * drawn / weights[0])[:, np.newaxis]
    return (tree.tree_.value[leaves, 0] * size + 1) / (size + 2)


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample", {0: 1, 1: 2.5}], ids=str)
@pytest.mark.filterwarnings("ignore:class_weight presets")
def test_a_warm_start_on_fewer_rows_leaves_the_earlier_trees_as_they_were(class_weight):
    model = RandomForestClassifier(3, warm_start=True, class_weight=class_weight, random_state=0)
    model.fit(X, y).set_params(n_estimators=4).fit(X[:100], y[:100])
    found = uq.compose(model).members(X[:50]).proba
    for m, drawn in enumerate([4000, 4000, 4000, 100]):
        assert_allclose(found[:, m], smoothed(model.estimators_[m], X[:50], drawn))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_imbalanced_learns_forest_counts_the_rows_that_it_sampled(bootstrap):
    model = BalancedRandomForestClassifier(3, bootstrap=bootstrap, random_state=0).fit(X, y)
    found = uq.compose(model).members(X[:50])
    assert_allclose(found.point, model.predict_proba(X[:50]))
    assert_allclose(found.proba[:, 0], smoothed(model.estimators_[0], X[:50], 2 * y.sum()))


@pytest.mark.parametrize("depth", [None, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 5}], ids=str)
def test_a_bagged_tree_with_class_weights_holds_all_the_rows_drawn(class_weight, depth):
    tree = DecisionTreeClassifier(class_weight=class_weight, max_depth=depth)
    tree = BaggingClassifier(tree, 1, random_state=0).fit(X[:400], y[:400]).estimators_[0]
    assert_allclose(uq.compose(tree).members(X[:50]).proba[:, 0], smoothed(tree, X[:50], 400))


def test_trees_of_different_classes_are_refused():
    model = RandomForestClassifier(2, warm_start=True).fit(X[:90], np.arange(90) % 3)
    model.set_params(n_estimators=3).fit(X[:90], y[:90])
    with pytest.raises(uq.UnsupportedModelError, match="different classes"):
        uq.compose(model)
