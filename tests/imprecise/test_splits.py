"""Growing and routing, against a literal reference that shares no code with the kernels."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import entropy
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from uqframe_plugins.imprecise import ImpreciseTreeClassifier, ImpreciseTreeRegressor

TINY = 1e-8
CRISP = {"neighbors": 0, "min_gain": 0, "min_leaf_weight": 1}


@dataclass
class Split:
    feature: int
    thresholds: np.ndarray
    shares: np.ndarray
    missing_left: float
    score: float

    def left(self, X):
        x = X[:, self.feature]
        return np.where(
            np.isnan(x), self.missing_left, (x[:, None] <= self.thresholds) @ self.shares
        )


class Reference:
    """Tries every threshold of every band, and sums every cost from scratch."""

    def __init__(self, model, X, y, weight):
        self.model, self.X, self.y, self.weight = model, X, y, weight
        self.variance = np.cov(y, aweights=weight, bias=True)
        self.splits, self.leaves = [], []
        self.root = self.grow((weight > 0).astype(float), 0)

    def counts(self, w):
        return np.bincount(self.y, w)

    def cost(self, w):
        if not is_classifier(self.model):
            return w @ (self.y - np.average(self.y, weights=w)) ** 2 / self.variance
        counts, total = self.counts(w), w.sum()
        if self.model.criterion == "idm":
            level = brentq(lambda t: np.maximum(counts, t).sum() - total - 1, 0, total + 2)
            counts = np.maximum(counts, level)
        return total * entropy(counts)

    def candidates(self, feature, w):
        k = self.model.neighbors
        k = math.floor(math.sqrt(w.sum()) + TINY) if k is None else k
        x = self.X[:, feature]
        w = w * ~np.isnan(x)
        v = np.unique(x[w > 0])
        m = np.array([w[x == value].sum() for value in v])
        c = m.cumsum()
        r = c - m / 2
        t = (v[:-1] + v[1:]) / 2
        gains = np.array([self.cost(w * (x <= cut)) + self.cost(w * (x > cut)) for cut in t])
        for j in range(len(t)):
            h = min(k + 0.5, c[j] - r[0], r[-1] - c[j])
            shares = (np.minimum(r[1:], c[j] + h) - np.maximum(r[:-1], c[j] - h)) / (2 * h)
            shares = np.eye(len(t))[j] if k == 0 else shares * (shares > TINY)
            left, band = shares @ c[:-1], shares > 0
            if min(left, c[-1] - left) > self.model.min_leaf_weight - TINY:
                score = self.cost(w) - shares @ gains
                yield Split(feature, t[band], shares[band], left / c[-1], score)

    def grow(self, part, depth):
        w = part * self.weight
        best, score = None, self.model.min_gain
        for feature in range(self.X.shape[1] if depth != self.model.max_depth else 0):
            for split in self.candidates(feature, w):
                if split.score > score + TINY:
                    best, score = split, split.score
        if best is None:
            if is_classifier(self.model):
                counts = self.counts(w) + self.model.smoothing
                self.leaves.append(counts / counts.sum())
            else:
                self.leaves.append(np.average(self.y, weights=w))
            return None
        self.splits.append(best)
        left = best.left(self.X)
        slight = part * np.minimum(left, 1 - left) < 0.01 - TINY
        left = np.where(slight, left > 0.5 - TINY, left)
        return best, self.grow(part * left, depth + 1), self.grow(part * (1 - left), depth + 1)

    def leaf_weights(self, X, node):
        if node is None:
            return np.ones((len(X), 1))
        left = node[0].left(X)[:, None]
        below = [self.leaf_weights(X, child) for child in node[1:]]
        return np.hstack([left * below[0], (1 - left) * below[1]])


def messy_rows(random, rows):
    """A smooth column, one full of ties, and one with gaps."""
    X = random.normal(size=(rows, 3))
    signal = X.sum(axis=1) + random.normal(size=rows)
    X[:, 1] = X[:, 1].round()
    X[random.random(rows) < 0.2, 2] = np.nan
    return X, signal


def target(model, signal, classes):
    return signal.argsort().argsort() * classes // len(signal) if is_classifier(model) else signal


MODELS = [
    ImpreciseTreeClassifier(),
    ImpreciseTreeClassifier(neighbors=1, min_gain=0.2, min_leaf_weight=0.5, smoothing=0),
    ImpreciseTreeClassifier(neighbors=0, smoothing=1),
    ImpreciseTreeClassifier(neighbors=1000, min_gain=0, max_depth=4),
    ImpreciseTreeClassifier(criterion="idm", min_gain=0.1),
    ImpreciseTreeRegressor(),
    ImpreciseTreeRegressor(neighbors=2, min_gain=0.5, min_leaf_weight=1),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(("classes", "weighted"), [(2, False), (4, True)])
def test_the_whole_tree_matches_the_reference(model, classes, weighted):
    random = np.random.default_rng(classes)
    X, signal = messy_rows(random, 36)
    y = target(model, signal, classes)
    weight = 3 * random.random(36) * (random.random(36) > 0.1) if weighted else np.ones(36)
    reference = Reference(model, X, y, weight)
    model = clone(model).fit(X, y, weight)

    assert len(reference.splits) >= 2
    np.testing.assert_allclose(model.leaf_values_, reference.leaves, atol=1e-9)
    on_thresholds = np.concatenate([split.thresholds for split in reference.splits])
    rows = np.vstack([messy_rows(random, 100)[0], np.tile(on_thresholds[:, None], 3)])
    weights = reference.leaf_weights(rows, reference.root)
    np.testing.assert_allclose(model.leaf_weights(rows).toarray(), weights, atol=1e-9)

    leaves = np.reshape(reference.leaves, (weights.shape[1], -1))
    mean = weights @ leaves
    predicted = model.predict_proba(rows) if is_classifier(model) else model.predict(rows)[:, None]
    np.testing.assert_allclose(predicted, mean, atol=1e-9)
    np.testing.assert_allclose(
        model.spread(rows), (weights @ leaves**2 - mean**2).sum(1), atol=1e-9
    )
    gains = np.bincount(*zip(*[(s.feature, s.score) for s in reference.splits], strict=True), 3)
    np.testing.assert_allclose(model.feature_importances_, gains / gains.sum(), atol=1e-9)


def test_the_worked_value():
    x = np.array([[1], [2], [3], [3], [4], [5], [6], [7]])
    model = ImpreciseTreeClassifier(neighbors=1, max_depth=1).fit(x, [0, 0, 0, 0, 1, 0, 1, 1])
    left = model.leaf_weights([[3.5], [3.51], [4.5], [4.51], [5.5], [5.51]]).toarray()[:, 0]
    np.testing.assert_allclose(left, np.array([3, 2, 2, 1, 1, 0]) / 3)
    counts = np.array([[13, 2], [2, 7]]) / 3 + 0.1
    np.testing.assert_allclose(model.leaf_values_, counts / counts.sum(axis=1, keepdims=True))
    assert model.predict_proba([[4]])[0, 1] == pytest.approx(0.35176, abs=5e-6)
    assert model.spread([[4]])[0] == pytest.approx(0.16700, abs=5e-6)


@pytest.mark.parametrize("classes", [2, 5])
def test_without_neighbors_it_is_scikit_learns_entropy_tree(classes):
    X, y = make_classification(1500, 6, n_informative=4, n_classes=classes, random_state=classes)
    X = X.astype(np.float32)
    ours = ImpreciseTreeClassifier(smoothing=0, **CRISP)
    theirs = DecisionTreeClassifier(
        criterion="entropy", min_impurity_decrease=1e-12, random_state=0
    )
    # Uneven weights leave no ties between different ways to part the rows.
    weight = 1 + np.random.default_rng(0).random(len(y))
    for depth in (4, None):
        for model in (ours, theirs):
            model.set_params(max_depth=depth).fit(X, y, weight)
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
        assert (ours.get_n_leaves(), ours.get_depth()) == (
            theirs.get_n_leaves(),
            theirs.get_depth(),
        )
        pairs = set(zip(ours.leaf_weights(X).indices, theirs.apply(X), strict=True))
        assert len(pairs) == ours.get_n_leaves()

    for model in (ours, theirs):
        model.set_params(max_depth=3).fit(X[:1000], y[:1000])
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


def test_without_neighbors_it_is_scikit_learns_regression_tree():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + random.normal(size=1000)
    ours = ImpreciseTreeRegressor(neighbors=0).fit(X, y)
    theirs = DecisionTreeRegressor(min_samples_leaf=5, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_whole_number_weights_equal_repeated_rows(model, seed):
    random = np.random.default_rng(seed)
    X, signal = messy_rows(random, 300)
    y = target(model, signal, 2 + seed % 3)
    weight = random.integers(5, size=300)
    copies = random.permutation(np.repeat(np.arange(300), weight))
    weighted, repeated = clone(model).fit(X, y, weight), clone(model).fit(X[copies], y[copies])
    np.testing.assert_allclose(weighted.leaf_values_, repeated.leaf_values_, atol=1e-9)
    assert abs(weighted.leaf_weights(X) - repeated.leaf_weights(X)).max() < 1e-9


def test_ties_go_to_the_lowest_feature_and_then_the_lowest_cut():
    x = np.arange(6.0)
    model = ImpreciseTreeClassifier(max_depth=1, **CRISP).fit(np.c_[x, x], [0, 0, 1, 1, 0, 0])
    assert model.rules().startswith("x0 <= 1.5\n")


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e6)])
def test_the_unit_of_the_target_does_not_matter(scale, shift):
    X, y = messy_rows(np.random.default_rng(0), 200)
    model = ImpreciseTreeRegressor(min_gain=1)
    expected = model.fit(X, y).predict(X)
    found = (model.fit(X, y * scale + shift).predict(X) - shift) / scale
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("classes", [None, 2, 4])
def test_median_and_max(classes):
    X, signal = messy_rows(np.random.default_rng(0), 300)
    model = ImpreciseTreeClassifier() if classes else ImpreciseTreeRegressor()
    model.fit(X, target(model, signal, classes))
    predict = model.predict_proba if classes else lambda X: model.predict(X)[:, None]
    weights = model.leaf_weights(X).toarray()
    leaves = model.leaf_values_.reshape(weights.shape[1], -1)

    model.set_params(aggregate="max")
    np.testing.assert_array_equal(predict(X), leaves[weights.round(9).argmax(axis=1)])

    model.set_params(aggregate="median")
    sides = [0.5 - TINY, 0.5 + TINY]
    medians = np.array(
        [np.quantile(leaves, sides, 0, method="inverted_cdf", weights=w).mean(0) for w in weights]
    )
    expected = medians / medians.sum(axis=1, keepdims=True) if classes else medians
    np.testing.assert_allclose(predict(X), expected, atol=1e-12)


def test_the_median_of_equal_halves_lies_midway_and_all_zero_medians_give_the_mean():
    model = ImpreciseTreeClassifier(smoothing=0, aggregate="median", **CRISP)
    for classes in (2, 3):
        model.fit(np.arange(classes)[:, None], np.arange(classes))
        np.testing.assert_allclose(model.predict_proba([[np.nan]]), [[1 / classes] * classes])
