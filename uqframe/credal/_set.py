"""The abstract credal set, whose every measure follows from one linear minimum."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from uqframe._math.arrays import ROUNDING, Array, read_only
from uqframe._math.probability import as_probabilities, shannon_entropy
from uqframe.beliefs import Belief, once
from uqframe.credal import _class_sets, _hartley, _lower, _upper
from uqframe.errors import PluginError


class CredalSet(Belief, ABC):
    """A closed convex set of distributions for each row.

    A subclass sets `mean` and defines `minimize`. All else has a general version built on those
    two, which it may override with a faster one.

    Attributes
    ----------
    mean : array of shape (rows, classes)
        A distribution inside each row's set.
    """

    @abstractmethod
    def minimize(self, cost: Array) -> ArrayLike:
        """In each row's set, a distribution q with the least ``cost[row] @ q``.

        `cost` and the result have the shape (rows, classes).
        """

    def bounds(self) -> tuple[Array, Array]:
        """The lower and the upper probability of each class, each of shape (rows, classes)."""
        return once(self, "bounds", self._solve_bounds)

    def upper_entropy(self) -> Array:
        """The largest entropy in the set, in bits, certified to 1e-7."""
        return once(self, "upper_entropy", lambda: read_only(self._solve_upper_entropy()))

    def lower_entropy(self) -> Array:
        """The smallest entropy in the set, in bits. A note says when it is not exact."""
        return once(self, "lower_entropy", lambda: read_only(self._solve_lower_entropy()))

    def hartley(self, *, exact: bool = False) -> Array:
        """The generalized Hartley measure, in bits.

        Parameters
        ----------
        exact : bool
            Use every subset of classes above 10 classes too, where the default is a fixed sample
            of them. That is refused above 20 classes.
        """
        return once(self, ("hartley", exact), lambda: read_only(self._solve_hartley(exact)))

    def class_set(self, rule: _class_sets.Rule = "maximality") -> Array:
        """Which classes no other dominates, as Booleans of shape (rows, classes)."""
        return _class_sets.undominated(rule, self._minimize_at, self.mean, *self.bounds())

    @property
    def _n_classes(self) -> int:
        return int(self.mean.shape[1])

    @property
    def _as_is(self) -> Array:
        """The `rank` that leaves every class in its place."""
        return np.tile(np.arange(self._n_classes), (len(self.mean), 1))

    def _minimize_at(self, rows: Array, costs: Array) -> Array:
        """The `Oracle`. Each call to `minimize` answers one question for every row that has one."""
        turns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        minimizers = np.empty(costs.shape)
        for turn in range(turns.max(initial=-1) + 1):
            now = np.flatnonzero(turns == turn)
            cost = np.tile(costs[now[0]], (len(self.mean), 1))
            cost[rows[now]] = costs[now]
            minimizers[now] = self._checked_minimum(cost)[rows[now]]
        return minimizers

    def _checked_minimum(self, cost: Array) -> Array:
        name = f"The result of {type(self).__name__}.minimize"
        minimizer = as_probabilities(self.minimize(cost), name, ("rows", "classes"))
        if minimizer.shape != cost.shape:
            raise PluginError(f"{name} must have the shape {cost.shape}; got {minimizer.shape}.")
        return minimizer

    def _extremes(self, subsets: Array, rank: Array) -> tuple[Array, Array]:
        """The lower and upper probability, (rows, subsets), of Boolean (subsets, classes).

        In a row, class k is in the subsets that have the column ``rank[row, k]`` set.
        """
        lower, upper = np.empty((2, len(self.mean), len(subsets)))
        for column, subset in enumerate(subsets):
            cost = subset[rank].astype(float)
            lower[:, column] = (self._checked_minimum(cost.copy()) * cost).sum(axis=1)
            upper[:, column] = (self._checked_minimum(-cost) * cost).sum(axis=1)
        return lower, upper

    def _least_entropy_of_vertices(self) -> Array:
        """The exact value on rows whose vertices can be listed, and NaN on the rest."""
        return np.full(len(self.mean), np.nan)

    def _solve_bounds(self) -> tuple[Array, Array]:
        if self._n_classes == 2:  # one class's interval gives the other's
            low, high = self._extremes(np.array([[False, True]]), self._as_is)
            lower, upper = np.hstack([1 - high, low]), np.hstack([1 - low, high])
        else:
            lower, upper = self._extremes(np.eye(self._n_classes, dtype=bool), self._as_is)
        lower = lower.clip(0, 1)
        return read_only(lower), read_only(upper.clip(lower, 1))

    def _solve_upper_entropy(self) -> Array:
        if self._n_classes <= 2:
            return shannon_entropy(np.clip(1 / self._n_classes, *self.bounds()))
        best, gap = _upper.most_uncertain(self._minimize_at, self.mean)
        if gap > _upper.TOLERANCE:
            self.note(f"upper_entropy did not converge on some rows: it may be {gap:.0e} too low.")
        return shannon_entropy(best)

    def _solve_lower_entropy(self) -> Array:
        if self._n_classes <= 2:
            lower, upper = self.bounds()
            ends = np.where(np.eye(self._n_classes, dtype=bool)[:, np.newaxis], upper, lower)
            return np.asarray(shannon_entropy(ends).min(axis=0))
        entropy = self._least_entropy_of_vertices()
        searched = np.flatnonzero(np.isnan(entropy))
        if len(searched):
            entropy[searched] = _lower.least_entropy(self._minimize_at, self.mean, searched)
            self.note(
                "lower_entropy is estimated by a search from many starts, as the vertices of the "
                "set cannot all be listed. It is never too low, and is too high on a few rows."
            )
        return entropy

    def _solve_hartley(self, exact: bool) -> Array:
        classes = self._n_classes
        if classes <= 2:
            lower, upper = self.bounds()
            hartley = upper[:, -1] - lower[:, -1]
        elif exact or classes <= _hartley.EXACT_BY_DEFAULT:
            hartley = _hartley.every_subset(classes).hartley(self._extremes, self.mean, self._as_is)
        else:
            lower, upper = self.bounds()
            rank = np.argsort(np.argsort(lower - upper, axis=1, kind="stable"), axis=1)
            estimate = _hartley.sampled_subsets(classes).hartley(self._extremes, self.mean, rank)
            # Without the cap, sampling error could make the residual negative.
            hartley = np.minimum(estimate, self.upper_entropy())
            self.note(
                f"hartley is estimated from a fixed sample of subsets of the {classes} classes."
            )
        return np.where(hartley < ROUNDING, 0.0, hartley)
