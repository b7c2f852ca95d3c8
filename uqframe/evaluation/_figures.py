"""What is kept of one model's held-out rows: a few numbers, whatever the number of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from uqframe._math.arrays import Array
from uqframe.evaluation._curve import accuracy_as_rejected

# Beyond 95% so few rows are left that a curve shows only noise. Areas use every row.
REJECTION = np.arange(96) / 100

# The columns of `curve_figures`.
AREA, DIFFERENCE, CURVE = 0, 1, slice(2, None)


def curve_figures(correct: Array, uncertainties: Array) -> Array:
    """One line per measure, then one for random rejection and one for the oracle.

    `uncertainties` has one line per measure, and plain confidence last.
    """
    rows = len(correct)
    rejected = np.arange(rows)

    def figures(accuracy: Array) -> Array:
        curve = np.interp(REJECTION * rows, rejected, accuracy)
        return np.concatenate([[accuracy.mean(), 0], curve])

    lines = [figures(accuracy_as_rejected(correct, doubt)) for doubt in uncertainties]
    lines.append(figures(np.full(rows, correct.mean())))
    lines.append(figures(np.minimum(correct.sum() / (rows - rejected), 1)))
    table = np.array(lines)
    table[:, DIFFERENCE] = table[:, AREA] - table[len(uncertainties) - 1, AREA]
    return table


@dataclass(frozen=True)
class Review:
    """The least certain rows, in two bytes a row. Those tied at the edge share the last places."""

    beyond: Array
    tied: Array
    share: float

    @classmethod
    def of(cls, uncertainty: Array, rate: float) -> Self:
        places = rate * len(uncertainty)
        position = max(len(uncertainty) - 1 - int(places), 0)
        edge = np.partition(uncertainty, position)[position]
        beyond, tied = uncertainty > edge, uncertainty == edge
        return cls(beyond, tied, (places - beyond.sum()) / tied.sum())

    def chances(self) -> Array:
        """Each row's chance of being sent to review."""
        chances: Array = self.beyond + self.tied * self.share
        return chances

    def overlap(self, other: Self) -> float:
        """The share of these rows that the other review takes too."""
        return float(np.average(other.chances(), weights=self.chances()))

    def class_counts(self, classes: Array, count: int, correct: Array) -> Array:
        """For each class: its rows, those that are right, those kept, and those kept and right."""
        kept = 1 - self.chances()
        weights = (None, correct, kept, kept * correct)
        return np.array([np.bincount(classes, weight, minlength=count) for weight in weights])
