"""Standard errors and intervals that allow for overlapping splits and for many comparisons."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uqframe._math.arrays import Array

LEVEL = 0.95
RESAMPLES = 400
ROUNDING = 1e-12

_MOST_ROWS_DRAWN = 10_000
_FEWEST_GROUPS_DRAWN = 20


@dataclass(frozen=True)
class Measured:
    value: Array
    error: Array  # the standard error


class Moments:
    """The running mean and variance of arrays (Welford), so that no array need be kept."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Array = np.zeros(())
        self._squares: Array = np.zeros(())

    def add(self, values: Array) -> None:
        self.count += 1
        step = values - self.mean
        self.mean = self.mean + step / self.count
        self._squares = self._squares + step * (values - self.mean)

    @property
    def variance(self) -> Array:
        return self._squares / (self.count - 1)


def over_splits(splits: Moments, test_to_train: float) -> Measured:
    """The mean over splits, with Nadeau and Bengio's (2003) corrected standard error.

    Splits of one data set share rows, so more of them never bring the error down to zero.
    """
    return Measured(splits.mean, np.sqrt(splits.variance * (1 / splits.count + test_to_train)))


def bootstrap_error(statistic: Callable[[Array], Array], groups: Array) -> Array:
    """The standard error of a function of row numbers, from resampling whole groups of rows.

    Large samples are resampled in part (m out of n), and the variance is scaled to match.
    """
    sizes = np.unique_counts(groups).counts
    drawn = max(_MOST_ROWS_DRAWN * len(sizes) // len(groups), _FEWEST_GROUPS_DRAWN)
    drawn = min(drawn, len(sizes))
    resamples = Moments()
    for rows in _resample(np.argsort(groups, kind="stable"), sizes, drawn):
        resamples.add(statistic(rows))
    error: Array = np.sqrt(resamples.variance * drawn / (len(sizes) - 1))
    return error


def _resample(rows_by_group: Array, sizes: Array, drawn: int) -> Iterator[Array]:
    generator = np.random.default_rng(0)
    ends = np.cumsum(sizes)
    for _ in range(RESAMPLES):
        picks = generator.integers(len(sizes), size=drawn)
        shifts = np.repeat(ends[picks] - np.cumsum(sizes[picks]), sizes[picks])
        yield rows_by_group[shifts + np.arange(len(shifts))]


def joint_margin(error: ArrayLike, freedom: ArrayLike, comparisons: int) -> Array:
    """Half-widths of t intervals that hold for all the comparisons at once (Bonferroni)."""
    from scipy.special import stdtrit

    quantile = stdtrit(freedom, 1 - (1 - LEVEL) / (2 * comparisons))
    return np.asarray(quantile * np.asarray(error, dtype=np.float64))


def pooled_freedom(errors: Array, least: int) -> float:
    """The degrees of freedom of a mean of independent estimates (Welch and Satterthwaite)."""
    variances = np.square(errors)
    squares = np.square(variances).sum()
    return float(least * variances.sum() ** 2 / squares if squares > 0 else least)
