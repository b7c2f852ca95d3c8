"""The kernel that turns leaves into members' probabilities."""

from uqframe.kernels import kernel
from uqframe_plugins._shared.arrays import Array


@kernel
def read_leaves(
    leaves: Array, frequencies: Array, sizes: Array, smoothing: float, proba: Array, point: Array
) -> None:
    """Fill in smoothed `proba`, and in `point` the raw frequencies' mean.

    It adds in scikit-learn's order, so that even ties between classes fall the same way.
    """
    rows, trees, classes = proba.shape
    for row in range(rows):
        for k in range(classes):
            total = 0.0
            for tree in range(trees):
                leaf = leaves[tree, row]
                size, frequency = sizes[leaf], frequencies[leaf, k]
                total += frequency
                proba[row, tree, k] = (frequency * size + smoothing) / (size + classes * smoothing)
            point[row, k] = total / trees
