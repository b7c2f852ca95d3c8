"""The kernel that turns leaves into members' probabilities."""

from uqframe.kernels import kernel
from uqframe_plugins._shared.walk import Array

_TILE = 64


@kernel
def read_leaves(
    leaves: Array, frequencies: Array, sizes: Array, smoothing: float, proba: Array, total: Array
) -> None:
    """Fill in smoothed `proba`, and add the raw frequencies to `total` in scikit-learn's order."""
    rows, trees, classes = proba.shape
    for first in range(0, rows, _TILE):
        for tree in range(trees):
            for row in range(first, min(first + _TILE, rows)):
                leaf = leaves[tree, row]
                size = sizes[leaf]
                scale = 1.0 / (size + classes * smoothing)
                for k in range(classes):
                    frequency = frequencies[leaf, k]
                    total[row, k] += frequency
                    proba[row, tree, k] = (frequency * size + smoothing) * scale
