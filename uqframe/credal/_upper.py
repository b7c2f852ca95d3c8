"""Upper entropy by the fully corrective Frank-Wolfe method.

Entropy is concave, so its tangent plane at any point bounds it from above. The distance from the
point to the plane's best vertex is thus a certificate of how much entropy is left to gain.
"""

import numpy as np

from uqframe._math.arrays import Array
from uqframe.credal._questions import Oracle

TOLERANCE = 1e-7  # bits

# Added to every probability, to keep slopes finite at 0. It moves the bound by under 1e-10 a class.
_LIFT = 1e-11
_MOST_STEPS = 2000
_MOST_ATOMS = 512


def most_uncertain(oracle: Oracle, mean: Array) -> tuple[Array, float]:
    """Each row's distribution of greatest entropy, and the most that any row's may fall short."""
    from uqframe.credal import _upper_kernels

    rows, classes = mean.shape
    best = np.array(mean, dtype=np.float64, order="C")
    # Each row's point is kept as a mixture of `counts` atoms, all of which lie in its set.
    atoms = np.empty((rows, min(classes + 2, _MOST_ATOMS), classes))
    shares = np.empty(atoms.shape[:2])
    counts = np.ones(rows, dtype=np.intp)
    atoms[:, 0], shares[:, 0] = best, 1.0

    unsettled = np.arange(rows)
    for _ in range(_MOST_STEPS):
        points = best[unsettled]
        cost = np.log2(points + _LIFT)
        vertices = oracle(unsettled, cost)
        gaps = ((points - vertices) * cost).sum(axis=1)
        wide = gaps > TOLERANCE / 2
        if not wide.any():
            break
        unsettled = unsettled[wide]
        _upper_kernels.absorb(unsettled, vertices[wide], _LIFT, atoms, shares, counts, best)
    return best, float(gaps.max(initial=0.0))
