"""Lower entropy by descent from many starts.

Entropy is concave, so its minimum lies at a vertex and one descent can stop at the wrong vertex.
Each step moves to the vertex that minimises entropy's tangent plane, which never goes uphill.
"""

import itertools

import numpy as np

from uqframe._arrays import Array
from uqframe._probability import shannon_entropy
from uqframe.credal._oracle import Oracle

_PUSHED_CLASSES = 32  # the likeliest classes are each pushed up, and down
_PAIRED_CLASSES = 5  # and pairs of the very likeliest are pushed up together
_LEAST_PROGRESS = 1e-10
_FLOOR = 1e-30
_VALUES_AT_ONCE = 2**18


def least_entropy(oracle: Oracle, mean: Array, rows: Array) -> Array:
    """The least entropy found in the sets of these rows."""
    pushes = _pushes(mean.shape[1])
    step = max(_VALUES_AT_ONCE // pushes.size, 1)
    parts = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate([_descend(oracle, part, _starts(mean[part], pushes)) for part in parts])


def _pushes(classes: int) -> Array:
    """The starting costs, (starts, classes), with the classes from likeliest to least likely."""
    single = np.eye(min(classes, _PUSHED_CLASSES), classes)
    pairs = [a + b for a, b in itertools.combinations(single[:_PAIRED_CLASSES], 2)]
    return (
        np.vstack([-single, single, -np.array(pairs)])
        if classes > 3
        else np.vstack([-single, single])
    )


def _starts(mean: Array, pushes: Array) -> Array:
    """(rows, starts, classes): the tangent at the mean, then the pushes."""
    rank = np.argsort(np.argsort(-mean, axis=1, kind="stable"), axis=1)
    return np.concatenate([_tangent(mean)[:, np.newaxis], pushes[:, rank].swapaxes(0, 1)], axis=1)


def _descend(oracle: Oracle, rows: Array, starts: Array) -> Array:
    entropy = np.full(starts.shape[:2], np.inf)
    row, start = np.nonzero(entropy)
    costs = starts.reshape(-1, starts.shape[2])
    while len(row):
        vertices = oracle(rows[row], costs)
        reached = shannon_entropy(vertices)
        before = entropy[row, start]
        entropy[row, start] = np.minimum(reached, before)
        going = (reached < before - _LEAST_PROGRESS) & ~_repeats(entropy)[row, start]
        row, start, costs = row[going], start[going], _tangent(vertices[going])
    least: Array = entropy.min(axis=1)
    return least


def _repeats(entropy: Array) -> Array:
    """Descents that have met an earlier one of the same row, and would only follow it."""
    order = np.argsort(entropy, axis=1, kind="stable")
    ascending = np.take_along_axis(entropy, order, axis=1)
    repeats = np.zeros(entropy.shape, dtype=bool)
    np.put_along_axis(repeats, order[:, 1:], ascending[:, 1:] == ascending[:, :-1], axis=1)
    return repeats


def _tangent(proba: Array) -> Array:
    cost: Array = -np.log(np.maximum(proba, _FLOOR))
    return cost
