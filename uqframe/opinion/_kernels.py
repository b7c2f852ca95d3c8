"""The advisers' and the members' inner loops. Each treats a row alike in any batch."""

import math

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel, reduction

_TILE = 32  # rows, which stay in the cache while the other matrix passes
_MOST_STEPS = 30
_CLOSE = 1e-3


@kernel
def find_leaves(values: Array, roots: Array, column: Array, cut: Array, right: Array) -> Array:
    """The leaf of each row in each tree, as (trees, rows). A left child follows its parent."""
    leaves = np.empty((len(roots), len(values)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(values)):
            node = roots[tree]
            while column[node] >= 0:
                node = node + 1 if values[row, column[node]] <= cut[node] else right[node]
            leaves[tree, row] = right[node]
    return leaves


@kernel
def leaf_moments(
    leaves: Array, asked: Array, starts: Array, output: Array, value: Array, outputs: int
) -> tuple[Array, Array]:
    """The mean of the sparse leaves over the trees `asked`, and their variance in all outputs."""
    trees, rows = leaves.shape
    mean, square, count = np.zeros((rows, outputs)), np.zeros(rows), np.zeros(rows)
    for tree in range(trees):
        for row in range(rows):
            if asked[tree, row]:
                count[row] += 1
                leaf = leaves[tree, row]
                for entry in range(starts[leaf], starts[leaf + 1]):
                    mean[row, output[entry]] += value[entry]
                    square[row] += value[entry] ** 2
    for row in range(rows):
        square[row] /= count[row]
        for k in range(outputs):
            mean[row, k] /= count[row]
            square[row] -= mean[row, k] ** 2
        square[row] = max(square[row], 0.0)
    return mean, square


@reduction
def _four_dots(a: Array, row: int, b: Array, first: int) -> tuple[float, float, float, float]:
    last = len(b) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    w = x = y = z = 0.0
    for j in range(a.shape[1]):
        w += a[row, j] * b[first, j]
        x += a[row, j] * b[second, j]
        y += a[row, j] * b[third, j]
        z += a[row, j] * b[fourth, j]
    return w, x, y, z


@kernel
def inner(a: Array, b: Array) -> Array:
    """``a @ b.T``. BLAS rounds a row differently according to the rows that come with it."""
    product = np.empty((len(a), len(b)))
    for top in range(0, len(a), _TILE):
        for first in range(0, len(b), 4):
            for row in range(top, min(top + _TILE, len(a))):
                dots = _four_dots(a, row, b, first)
                for i in range(min(4, len(b) - first)):
                    product[row, first + i] = dots[i]
    return product


@kernel
def scatter(mean: Array, deviation: Array, draws: Array) -> Array:
    """Members softmax(log a + deviation * draws), with `a` set so that their mean is `mean`.

    `draws` is (classes, members), and the second half of the members mirrors the first.
    """
    classes, members = draws.shape
    half = members // 2
    proba = np.empty((len(mean), members, classes))
    tilt, share = np.empty((classes, members)), np.empty(members)
    a, reached = np.empty(classes), np.empty(classes)
    for row in range(len(mean)):
        for k in range(classes):
            a[k] = mean[row, k]
            for m in range(half):
                tilt[k, m] = math.exp(deviation[row] * draws[k, m])
                tilt[k, half + m] = 1 / tilt[k, m]
        for step in range(_MOST_STEPS):
            share[:] = 0.0
            for k in range(classes):
                for m in range(members):
                    share[m] += a[k] * tilt[k, m]
            for m in range(members):
                share[m] = 1 / share[m]
            kept = 1.0
            for k in range(classes):
                total = 0.0
                for m in range(members):
                    total += tilt[k, m] * share[m]
                reached[k] = a[k] * total / members
                kept = min(kept, mean[row, k] / reached[k])
            if kept > 1 - _CLOSE * min(deviation[row], 1.0) or step == _MOST_STEPS - 1:
                break
            for k in range(classes):
                ratio = mean[row, k] / reached[k]
                a[k] *= ratio * math.sqrt(ratio) if deviation[row] > 1 else ratio
        # What the steps left undone is shared by all members, which makes the mean exact.
        for k in range(classes):
            rest = max(mean[row, k] - kept * reached[k], 0.0)
            for m in range(members):
                proba[row, m, k] = min(kept * a[k] * tilt[k, m] * share[m] + rest, 1.0)
    return proba
