"""What each review rate buys."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.stats import beta, gamma

from uqframe._math.arrays import Array
from uqframe.decisions._costs import Costs
from uqframe.decisions._held_out import HeldOut
from uqframe.decisions._limits import ranking
from uqframe.storage import Versioned, by_tag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = np.arange(20) / 20


class Tradeoff(pd.DataFrame):
    """A frame with a line for each `review_rate`, made by `SelectiveClassifier.tradeoff`.

    `error` is the share of mistakes among automatic decisions. `cost` is that of those decisions
    and, with a `review_cost`, of the reviews, divided by all rows. Each has an interval, in the
    columns that end in ``_low`` and ``_high``. ``attrs["review_rate"]`` is the gate's own rate.
    """

    def plot(self, ax: Axes | None = None, *, y: str | None = None) -> Axes:
        """Draw "error" or "cost" against the review rate: with costs, "cost" by default."""
        from uqframe.decisions._tradeoff_plot import plot_tradeoff

        return plot_tradeoff(self, y or ("cost" if self.attrs["has_costs"] else "error"), ax)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return by_tag(Tradeoff), (), self.__getstate__()


@dataclass(frozen=True, eq=False)
class TradeoffRecord(Versioned):
    """A `Tradeoff` as plain arrays, for a gate to keep."""

    columns: dict[str, Array]
    facts: dict[str, Any]

    @classmethod
    def of(
        cls,
        held: HeldOut,
        review: Array,
        costs: Costs | None,
        review_cost: float | None,
        confidence: float,
    ) -> Self:
        """`review` is what the gate does with these rows."""
        if not len(review):
            raise ValueError("A tradeoff needs labelled rows, and X has none.")
        notes = [
            f"These figures rest on {len(review):,} rows. Each interval holds with "
            f"{100 * confidence:g}% confidence, for its own line.",
            "Reviews are taken to be right." + " Their cost is left out." * (review_cost is None),
        ]
        facts = {
            "review_rate": float(review.mean()),
            "confidence": confidence,
            "has_costs": costs is not None and costs.decides,
            "notes": notes,
        }
        return cls(_columns(held, costs, review_cost or 0, confidence), facts)

    def table(self) -> Tradeoff:
        table = Tradeoff(self.columns)
        table.attrs = copy.deepcopy(self.facts)
        return table


def _columns(
    held: HeldOut, costs: Costs | None, review_cost: float, confidence: float
) -> dict[str, Array]:
    """Strange rows are the first to go, and the least certain of the others follow."""
    ordinary = np.flatnonzero(~held.strange)
    order, rows = ordinary[ranking(held.keys[ordinary])], len(held.keys)
    rates = np.unique(np.maximum(_RATES, 1 - len(order) / rows))
    kept = np.minimum(np.rint((1 - rates) * rows).astype(np.intp), len(order))
    matrix = 1 - np.eye(len(held.classes)) if costs is None else costs.matrix
    losses = matrix[np.asarray(held.truth)[order], held.decided[order]]
    errors, loss, squares = (
        np.cumsum(np.append(0, values))[kept] for values in (held.wrong[order], losses, losses**2)
    )
    tail = (1 - confidence) / 2
    with np.errstate(invalid="ignore"):  # the error among no rows is NaN
        error = errors / kept, *_share_interval(errors, kept, tail)
    totals = loss, *_sum_interval(loss, squares, matrix.max(), tail)
    cost = [total / rows + review_cost * rates for total in totals]
    names = ["error", "error_low", "error_high", "cost", "cost_low", "cost_high"]
    return {"review_rate": rates} | dict(zip(names, [*error, *cost], strict=True))


def _share_interval(count: Array, rows: Array, tail: float) -> tuple[Array, Array]:
    """Clopper and Pearson's."""
    low, high = beta.ppf(tail, count, rows - count + 1), beta.isf(tail, count + 1, rows - count)
    return np.where(count > 0, low, 0), np.where(count < rows, high, 1)


def _sum_interval(total: Array, squares: Array, most: float, tail: float) -> tuple[Array, Array]:
    """Fay and Feuer's, for weighted counts. It allows for a dear mistake that has not yet come."""
    more, more_squares = total + most, squares + most**2
    with np.errstate(invalid="ignore"):
        low = gamma.ppf(tail, total**2 / squares, scale=squares / total)
        high = gamma.isf(tail, more**2 / more_squares, scale=more_squares / more)
    return np.nan_to_num(low), np.nan_to_num(high)
