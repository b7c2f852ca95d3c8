"""The one question that the solvers ask of a credal set."""

from collections.abc import Callable
from typing import TypeAlias

from uqframe._math.arrays import Array

# From row numbers (n,), in ascending order with repeats, and a cost (n, classes) for each, to
# the distributions (n, classes) of those rows' sets that minimise the costs.
Oracle: TypeAlias = Callable[[Array, Array], Array]
