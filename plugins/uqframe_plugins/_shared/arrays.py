"""The array type, and its form for kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def frozen(array: Array) -> Array:
    """A contiguous read-only view: the one array type that kernels get for stored data."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
