"""The Levi agent's set: the mixtures whose prior is within a factor δ of uniform."""

import functools
import itertools
import math

import numpy as np

from uqframe._math.arrays import Array, for_kernel, read_only, weight_rows
from uqframe.beliefs import Mixture
from uqframe.credal._set import CredalSet
from uqframe.storage import Versioned

MOST_VERTICES = 4096


class DeltaSet(CredalSet, Versioned):
    """Each present member's prior lies in [1/(δM), δ/M], and is multiplied by its weight.

    At a vertex, t = M/(δ+1) members' priors are at the top of that range and the rest at the
    bottom; the fraction in t goes to one member in between.
    """

    def __init__(self, mixture: Mixture, delta: float) -> None:
        from uqframe.credal import _delta_kernels

        self.mean = mixture.mean
        self.delta = delta
        rows, members, classes = mixture.proba.shape
        # Class by class, with the present members first, so that kernels run along memory.
        self._table = np.empty((rows, classes, members))
        self._weights = np.empty((rows, members))
        self._counts = np.empty(rows, dtype=np.intp)
        self._equal = np.empty(rows, dtype=bool)
        _delta_kernels.arrange(mixture.proba, weight_rows(mixture.weights), delta, self._arrays)

    def minimize(self, cost: Array) -> Array:
        cost = np.asarray(cost, dtype=np.float64)
        if cost.shape not in {self.mean.shape, self.mean.shape[1:]} or not np.isfinite(cost).all():
            raise ValueError(
                f"cost must be finite and of the shape (rows, classes) = {self.mean.shape}; "
                f"got the shape {cost.shape}."
            )
        return self._minimize_at(np.arange(len(self.mean)), np.broadcast_to(cost, self.mean.shape))

    @property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        return self._table, self._weights, self._counts, self._equal

    def _minimize_at(self, rows: Array, costs: Array) -> Array:
        from uqframe.credal import _delta_kernels

        minimizers = np.empty(costs.shape)
        rows = np.ascontiguousarray(rows)
        _delta_kernels.minimize(self._arrays, self.delta, rows, for_kernel(costs), minimizers)
        return minimizers

    def _extremes(self, subsets: Array, rank: Array) -> tuple[Array, Array]:
        from uqframe.credal import _delta_kernels

        lower, upper = np.empty((2, len(self.mean), len(subsets)))
        _delta_kernels.extremes(self._arrays, self.delta, for_kernel(subsets), rank, lower, upper)
        return lower, upper

    def _least_entropy_of_vertices(self) -> Array:
        from uqframe.credal import _delta_kernels

        entropy = np.full(len(self.mean), np.nan)
        for count in np.unique(self._counts).tolist():
            vertices = _vertices(count, self.delta)
            if vertices is not None:
                rows = np.flatnonzero(self._counts == count)
                _delta_kernels.least_entropy(self._arrays, self.delta, rows, vertices, entropy)
        return entropy


@functools.lru_cache(maxsize=256)
def _vertices(members: int, delta: float) -> Array | None:
    """For each vertex, the members at the top and then the one in between; None if too many."""
    if delta == 1:  # the set is one point
        return read_only(np.zeros((1, 1), dtype=np.uint32))
    raised = members / (delta + 1)
    whole = math.floor(raised)
    if whole == 0:
        return read_only(np.arange(members, dtype=np.uint32)[:, np.newaxis])
    if math.comb(members, whole) * (1 if raised == whole else members - whole) > MOST_VERTICES:
        return None
    tops = itertools.combinations(range(members), whole)
    if raised == whole:
        return read_only(np.array(list(tops), dtype=np.uint32))
    listed = [(*top, between) for top in tops for between in range(members) if between not in top]
    return read_only(np.array(listed, dtype=np.uint32))
