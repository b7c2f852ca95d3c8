"""The subtraction that many measures end in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_ROUNDING = 1e-13


def excess(larger: NDArray[Any] | float, smaller: NDArray[Any]) -> ArrayLike:
    """A difference that cannot be negative, and is exactly 0 where only rounding is left."""
    difference = larger - smaller
    return np.where(difference < _ROUNDING, 0.0, difference)
