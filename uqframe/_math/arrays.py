"""Array types, and small array chores that the whole core shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# What is left of a true zero after sums of a few thousand probabilities.
ROUNDING = 1e-13


def read_only(array: Array) -> Array:
    """A view that cannot be written to, so that no measure can spoil the next one's input."""
    view = array.view()
    view.flags.writeable = False
    return view


def for_kernel(array: Array) -> Array:
    """The one array type that kernels are compiled for: contiguous, read-only float64."""
    return read_only(np.ascontiguousarray(array, dtype=np.float64))


def weight_rows(weights: Array) -> Array:
    """Weights for a kernel: one line per row, or a single line where all rows share it."""
    weights = np.atleast_2d(weights)
    return for_kernel(weights[:1] if weights.strides[0] == 0 else weights)


def normalised(weights: Array) -> Array:
    """Scale the last axis to sum to 1."""
    # A running sum, unlike numpy's pairwise one, is the same whatever zeros pad the row.
    scaled: Array = weights / np.cumsum(weights, axis=-1)[..., -1:]
    return scaled
