"""Rejecting one model's held-out rows, summed up in a few numbers however many they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from uqframe._math.arrays import Array
from uqframe.evaluation._statistics import bootstrap_error

# Beyond 95% so few rows are left that a curve shows only noise. Areas use every row.
REJECTION = np.arange(96) / 100


def kept_figures(means: Array) -> Array:
    """From the means over n, n - 1, ... 1 rows: their area, room for a difference, the curve."""
    rows = len(means)
    return np.concatenate([[means.mean(), 0], np.interp(REJECTION * rows, np.arange(rows), means)])


def resampled(
    figures: Callable[[Array, Array], Array], values: Array, doubts: Array, groups: Array
) -> Array:
    """The standard errors of ``figures(values, doubts)``, where `doubts` has a line per measure."""
    return bootstrap_error(lambda rows: figures(values[rows], doubts[:, rows]), groups)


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
