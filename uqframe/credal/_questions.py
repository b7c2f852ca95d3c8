"""The questions that are put to a credal set, and checks on them and on its answers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from uqframe._math.arrays import Array, for_kernel, read_only
from uqframe._math.probability import as_probabilities
from uqframe.errors import PluginError

# A set's `minimize_many`, which is all that most solvers ask of it.
Oracle: TypeAlias = Callable[[Array, Array], Array]


def as_cost(cost: ArrayLike, mean: Array) -> Array:
    """The argument of `minimize`, with a line for every row."""
    cost = np.asarray(cost, dtype=np.float64)
    if cost.shape not in {mean.shape, mean.shape[1:]} or not np.isfinite(cost).all():
        raise ValueError(
            f"cost must be finite and of the shape (rows, classes) = {mean.shape}; "
            f"got the shape {cost.shape}."
        )
    return np.broadcast_to(cost, mean.shape)


def as_questions(rows: ArrayLike, costs: ArrayLike, mean: Array) -> tuple[Array, Array]:
    """The arguments of `minimize_many`."""
    rows, costs = np.asarray(rows), np.asarray(costs, dtype=np.float64)
    if rows.ndim != 1 or (
        len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(mean))
    ):
        raise ValueError(f"rows must be a list of positions from 0 to {len(mean) - 1}.")
    expected = (len(rows), mean.shape[1])
    if costs.shape != expected or not np.isfinite(costs).all():
        raise ValueError(
            f"costs must be finite and of the shape (len(rows), classes) = {expected}; "
            f"got the shape {costs.shape}."
        )
    return read_only(np.ascontiguousarray(rows, dtype=np.intp)), for_kernel(costs)


def as_subsets(subsets: ArrayLike, mean: Array) -> Array:
    """The argument of `subset_bounds`, as (rows, subsets, classes), or (1, ...) if shared."""
    subsets = np.asarray(subsets)
    rows, classes = mean.shape
    fits = subsets.ndim in {2, 3} and subsets.shape[:-2] in {(), (rows,)}
    if subsets.dtype != bool or not fits or subsets.shape[-1] != classes:
        raise ValueError(
            f"subsets must be Booleans of the shape (subsets, {classes}) or ({rows}, subsets, "
            f"{classes}); got {subsets.dtype} of the shape {subsets.shape}."
        )
    return subsets if subsets.ndim == 3 else subsets[np.newaxis]


def checked_minimum(minimize: Callable[[Array], ArrayLike], cost: Array, owner: object) -> Array:
    name = f"The result of {type(owner).__name__}.minimize"
    minimizer = as_probabilities(minimize(cost), name, ("rows", "classes"))
    if minimizer.shape != cost.shape:
        raise PluginError(f"{name} must have the shape {cost.shape}; got {minimizer.shape}.")
    return minimizer
