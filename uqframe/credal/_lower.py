"""Lower entropy by repeated descent.

Entropy is concave, so its minimum lies at a vertex, and one descent can stop at the wrong vertex.
A step moves to the vertex that minimises entropy's tangent plane, which never goes uphill.

The first round starts from the tangent at the mean, tilted for and against each likely class. If
those descents agree, the row is done. The more different minima they find, the more rounds follow,
each from random tilts of the tangent at the best vertex so far.
"""

import functools

import numpy as np

from uqframe._math.arrays import Array, for_kernel
from uqframe.credal._questions import Oracle

_PUSHED_UP, _PUSHED_DOWN = 16, 6  # of the likeliest classes
_HARD_PUSH, _PUSH, _RANDOM_TILT = 100.0, 2.0, 1.2  # nats
_DISTINCT = 1e-3  # bits between minima that count as different
_FEW_MINIMA = 2
_MOST_TILTS = 32
_MOST_ROUNDS = 64
_MOST_STEPS = 100
_REMEMBERED = 256
_FLOOR = 1e-30
_VALUES_AT_ONCE = 2**18


def least_entropy(oracle: Oracle, mean: Array, rows: Array) -> Array:
    """The least entropy found in the sets of these rows."""
    rounds = _tilts(mean.shape[1])
    step = max(_VALUES_AT_ONCE // rounds[0].size, 1)
    parts = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate([_Search(oracle, mean, part).run(rounds) for part in parts])


class _Search:
    def __init__(self, oracle: Oracle, mean: Array, rows: Array) -> None:
        self.oracle = oracle
        self.rows = rows
        self.best = mean[rows]
        self.least = np.full(len(rows), np.inf)
        self.seen = np.empty((len(rows), _REMEMBERED))
        self.seen_count = np.zeros(len(rows), dtype=np.intp)

    def run(self, rounds: list[Array]) -> Array:
        minima = self._descend(np.arange(len(self.rows)), rounds[0])
        patience = np.round(np.maximum(minima - _FEW_MINIMA, 0) ** 1.3)  # rounds without a gain
        tries_left = patience
        for tilts in rounds[1:]:
            unsure = np.flatnonzero(tries_left > 0)
            if not len(unsure):
                break
            before = self.least.copy()
            self._descend(unsure, tilts)
            tries_left = np.where(self.least < before - _DISTINCT / 10, patience, tries_left - 1)
        return self.least

    def _descend(self, which: Array, tilts: Array) -> Array:
        """Run one round on these rows, and count the different minima that each row meets."""
        from uqframe.credal import _lower_kernel

        owners = np.repeat(which, len(tilts))
        costs = _tilted_tangents(self.best[which], tilts)
        previous = np.full(len(owners), np.inf)
        minima = []
        for _ in range(_MOST_STEPS):
            if not len(owners):
                break
            vertices = for_kernel(self.oracle(self.rows[owners], costs))
            costs, entropies = _tangent(vertices), np.empty(len(owners))
            going = _lower_kernel.record(
                owners,
                vertices,
                costs,
                entropies,
                self.seen,
                self.seen_count,
                self.best,
                self.least,
            )
            stopped = entropies > previous - 1e-13
            levels = (entropies[stopped] / _DISTINCT).astype(np.intp)
            minima.append(levels * len(self.rows) + owners[stopped])
            owners, costs, previous = owners[going], costs.take(going, axis=0), entropies[going]
        return np.bincount(np.unique(np.hstack(minima)) % len(self.rows), minlength=len(self.rows))


@functools.lru_cache(maxsize=8)
def _tilts(classes: int) -> list[Array]:
    """For each round, (starts, classes), with the classes from likeliest to least likely."""
    single = np.eye(min(classes, _PUSHED_UP), classes)
    pushes = np.vstack([-single, single[:_PUSHED_DOWN]])
    shape = (_MOST_ROUNDS, min(2 * classes, _MOST_TILTS), classes)
    first, *later = np.random.default_rng(0).normal(0, _RANDOM_TILT, shape)
    opening = np.vstack([np.zeros(classes), _HARD_PUSH * pushes])
    return [opening, np.vstack([_PUSH * pushes[1:], first]), *later]


def _tilted_tangents(points: Array, tilts: Array) -> Array:
    """Costs of shape (points * tilts, classes)."""
    rank = np.argsort(np.argsort(-points, axis=1, kind="stable"), axis=1)
    costs = np.add(_tangent(points)[:, np.newaxis], tilts[:, rank].swapaxes(0, 1), order="C")
    return np.reshape(costs, (-1, points.shape[1]))


def _tangent(proba: Array) -> Array:
    cost: Array = np.maximum(proba, _FLOOR)
    np.negative(np.log(cost, out=cost), out=cost)
    return cost
