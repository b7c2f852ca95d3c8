"""Accuracy-rejection curves."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from uqframe._math.arrays import Array
from uqframe.evaluation._labels import as_labels, check_comparable, distinct, matches, one_per_row
from uqframe.storage import Versioned

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class RejectionCurve(Versioned):
    """Accuracy on the rows that are left as the least certain ones are rejected.

    Attributes
    ----------
    rejection : array of shape (rows,)
        The share of rows rejected: 0, 1/n, ... (n - 1)/n.
    accuracy : array of shape (rows,)
        The accuracy on the rest. The first value is the accuracy on all rows.
    area : float
        The mean of `accuracy`. Rejecting at random gives the accuracy on all rows.
    """

    rejection: Array = field(repr=False)
    accuracy: Array = field(repr=False)
    area: float

    def plot(self, ax: Axes | None = None, **line: Any) -> Axes:
        """Draw the curve on `ax`, or on a new figure, and return the axes.

        Other keywords, such as ``label=`` and ``color=``, go to matplotlib's ``Axes.plot``.
        """
        import matplotlib.pyplot as plt

        from uqframe.evaluation._axes import label_axes

        if ax is None:
            _, ax = plt.subplots(layout="constrained")
        ax.plot(self.rejection, self.accuracy, **line)
        label_axes(ax)
        return ax


def rejection_curve(y_true: ArrayLike, y_pred: ArrayLike, uncertainty: ArrayLike) -> RejectionCurve:
    """How accuracy changes as the least certain rows are rejected.

    Rows of equal uncertainty share their mean correctness, so the order of the rows never matters.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        True and predicted labels, matched by position.
    uncertainty : array-like of shape (rows,)
        Larger means less certain.

    Returns
    -------
    RejectionCurve
    """
    truth, prediction = as_labels(y_true, "y_true"), as_labels(y_pred, "y_pred")
    doubt = _as_uncertainty(uncertainty)
    if not len(truth) == len(prediction) == len(doubt) > 0:
        raise ValueError(
            "y_true, y_pred and uncertainty must have the same length, of at least one row; got "
            f"{len(truth)}, {len(prediction)} and {len(doubt)}."
        )
    true_labels, predicted_labels = distinct(truth), distinct(prediction)
    if any(isinstance(p, float) and p % 1 for p in set(predicted_labels) - set(true_labels)):
        raise ValueError(
            "y_pred holds fractions, which look like probabilities. Pass the predicted labels; "
            "the order is rejection_curve(y_true, y_pred, uncertainty)."
        )
    check_comparable(true_labels, predicted_labels, "the predictions")
    accuracy = accuracy_as_rejected(matches(truth, prediction), doubt)
    return RejectionCurve(np.arange(len(truth)) / len(truth), accuracy, float(accuracy.mean()))


def accuracy_as_rejected(correct: Array, uncertainty: Array) -> Array:
    """The accuracy of the n, n - 1, ... 1 most certain rows."""
    order = np.argsort(uncertainty)
    ranked = uncertainty[order]
    rows = len(order)
    # Within a run of ties, the number of right answers grows in a straight line.
    edges = np.concatenate([[0], np.flatnonzero(ranked[1:] != ranked[:-1]) + 1, [rows]])
    right = np.concatenate([[0], np.cumsum(correct[order])])
    kept = np.arange(rows, 0, -1)
    accuracy: Array = np.interp(kept, edges, right[edges]) / kept
    return accuracy


def _as_uncertainty(uncertainty: ArrayLike) -> Array:
    values = one_per_row(uncertainty, "uncertainty")
    if values.dtype.kind not in "biuf":
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"uncertainty must hold one number per row ({error}).") from error
    if missing := int(np.isnan(values).sum()):
        raise ValueError(
            f"uncertainty is NaN in {missing:,} of its rows, which cannot be ranked. Leave them "
            "out, or give them infinity to reject them first."
        )
    return values
