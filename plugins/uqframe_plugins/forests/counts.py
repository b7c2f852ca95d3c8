"""How many training rows a tree's nodes hold, and how noisy a regression tree's leaves are."""

import math
from typing import Any

import numpy as np

from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._trees.flat import FlatTrees

_DISTINCT_SHARE = 1 - 1 / math.e  # of a bootstrap sample
_MOST_IN_SMALLEST = 1000  # rows; in leaves that are all larger, smoothing makes no difference
_FEW_ROWS = 5


def node_sizes(estimator: Any, model: Any) -> Array:
    """How many rows each node of one of the model's trees holds, counting each time it was drawn.

    Sample and class weights are rescaled to average 1, or their unit would decide how much the
    smoothing counts.
    """
    weights: Array = estimator.tree_.weighted_n_node_samples
    rows = _rows_drawn(estimator.tree_, model)
    return weights if math.isclose(weights[0], rows) else weights * (rows / weights[0])


def _rows_drawn(tree: Any, model: Any) -> float:
    """A forest's trees need not come from one fit, so its own count is only a hint."""
    total, distinct = tree.weighted_n_node_samples[0], int(tree.n_node_samples[0])
    is_bootstrap = getattr(model, "bootstrap", False)
    hint = (getattr(model, "_n_samples_bootstrap", None) or 0) if is_bootstrap else 0
    if math.isclose(total, hint):
        return hint
    if not (is_bootstrap or hasattr(model, "tree_")):
        return distinct
    # Whole weights are repeats: that is how forests and bagging hand a tree its sample.
    counts = tree.value[:, 0, :] * tree.weighted_n_node_samples[:, np.newaxis]
    repeats = None
    if model.class_weight is not None:
        units = [_unit(column[column > 0]) for column in counts.T]
        repeats = None if None in units else (counts[0] / np.array(units)).round().sum()
    elif (tree.weighted_n_node_samples % 1 == 0).all():
        repeats = total / np.gcd.reduce(np.rint(counts).astype(np.int64), axis=None)
    if repeats is not None and repeats >= distinct:
        return float(repeats)
    if not is_bootstrap:
        return distinct
    return hint if distinct <= hint <= 2 * distinct + 10 else distinct / _DISTINCT_SHARE


def _unit(weights: Array) -> float | None:
    """The weight of one row of a class: the largest of which all these are whole multiples."""
    if not len(weights):
        return 1.0
    few = np.unique(weights)[:32]
    multiples = np.outer(np.arange(1, _MOST_IN_SMALLEST + 1), few / few[0])
    whole = np.flatnonzero((abs(multiples - multiples.round()) < 1e-9 * multiples).all(axis=1))
    return float(few[0] / (whole[0] + 1)) if len(whole) else None


def leaf_variances(estimators: list[Any], trees: FlatTrees) -> Array | None:
    """The variance of the target in each node, or None where the leaves cannot tell the noise."""
    if any(one.criterion not in {"squared_error", "friedman_mse"} for one in estimators):
        return None
    variance, mean, weight, rows = (
        np.concatenate([getattr(one.tree_, name).ravel() for one in estimators])
        for name in ("impurity", "value", "weighted_n_node_samples", "n_node_samples")
    )
    is_pure = variance <= 1e-14 * mean**2  # what rounding leaves of a difference of squares
    if np.average(is_pure[trees.is_leaf], weights=weight[trees.is_leaf]) > 0.5:
        return None
    # A few equal targets show no absence of noise, so such a leaf takes its parent's variance.
    inner = np.flatnonzero(~trees.is_leaf)
    parent = np.arange(len(variance))
    parent[trees.children[inner]] = inner[:, np.newaxis]
    variance = np.where(is_pure, 0.0, variance)
    return np.where(is_pure & (rows < _FEW_ROWS), variance[parent], variance)
