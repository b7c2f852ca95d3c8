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
from uqframe.errors import PluginError

_PUSHED_UP, _PUSHED_DOWN = 16, 6  # of the likeliest classes
_HARD_PUSH, _PUSH, _RANDOM_TILT = 100.0, 2.0, 1.2  # nats
_MOST_TILTS = 32
_MOST_ROUNDS = 64
_VALUES_AT_ONCE = 2**18


def least_entropy(oracle: Oracle, mean: Array, rows: Array) -> Array:
    """The least entropy found in the sets of these rows."""
    classes = mean.shape[1]
    step = max(_VALUES_AT_ONCE // (_tilts(classes)[1][1] * classes), 1)
    parts = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate([_search(oracle, mean, part) for part in parts])


def _search(oracle: Oracle, mean: Array, rows: Array) -> Array:
    from uqframe.credal import _lower_kernels

    tilts, starts = _tilts(mean.shape[1])
    most = len(rows) * np.diff(starts).max()
    costs, slopes = np.empty((2, most, mean.shape[1]))
    now, following = ((np.empty(most, np.intp), costs, np.empty(most)) for _ in range(2))
    state = np.zeros(len(rows), _lower_kernels.STATE)
    state["least"] = np.inf
    best = np.empty((len(rows), mean.shape[1]))
    _lower_kernels.tangents(for_kernel(mean[rows]).ravel(), best.ravel())
    count = _lower_kernels.begin(best, tilts, starts, now)
    while count:
        vertices = for_kernel(oracle(rows[now[0][:count]], costs[:count]))
        if vertices.shape != costs[:count].shape:
            raise PluginError(
                f"The result of minimize_many must have the shape {costs[:count].shape} of its "
                f"costs; got {vertices.shape}."
            )
        _lower_kernels.tangents(vertices.ravel(), slopes.ravel())
        count = _lower_kernels.advance(vertices, slopes, now, following, state, best, tilts, starts)
        now, following = following, now
    return state["least"].copy()


@functools.lru_cache(maxsize=8)
def _tilts(classes: int) -> tuple[Array, Array]:
    """Every round's tilts, with the likeliest class first, and where each round starts."""
    single = np.eye(min(classes, _PUSHED_UP), classes)
    pushes = np.vstack([-single, single[:_PUSHED_DOWN]])
    shape = (_MOST_ROUNDS, min(2 * classes, _MOST_TILTS), classes)
    first, *later = np.random.default_rng(0).normal(0, _RANDOM_TILT, shape)
    opening = np.vstack([np.zeros(classes), _HARD_PUSH * pushes])
    rounds = [opening, np.vstack([_PUSH * pushes[1:], first]), *later]
    return np.vstack(rounds), np.cumsum([0, *map(len, rounds)])
