"""A column of dates as numbers that a tree can split on."""

import datetime
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from uqframe._math.arrays import Array
from uqframe.storage import Versioned

# For each part of a date: how many days the rows must span for it to differ from time passing.
_CYCLES = {"hour": 2, "weekday": 14, "day": 90, "month": 700}
_PERIODS = 8
_LEVEL = 0.001


@dataclass(frozen=True)
class Calendar(Versioned):
    """Gives the number of days, and each part of the date on which the outcome depends.

    A part that tells nothing would only draw splits away from the columns that do.
    """

    name: str
    origin: datetime.datetime  # near the dates, as trees compare in single precision
    latest: datetime.datetime
    parts: tuple[str, ...]

    @classmethod
    def learn(cls, dates: pd.Series, outcomes: Array) -> Self:
        """`outcomes` has a column of numbers, or one of 0 and 1 for each class."""
        outcomes, dates = outcomes[dates.notna().to_numpy()], dates.dropna()
        if dates.empty:
            return cls(dates.name, datetime.datetime(2000, 1, 1), datetime.datetime(2000, 1, 1), ())
        period = (dates.rank().to_numpy() - 1) * _PERIODS // len(dates)
        beside_trend = (
            outcomes - pd.DataFrame(outcomes).groupby(period).transform("mean").to_numpy()
        )
        parts = tuple(
            part
            for part, least in _CYCLES.items()
            if (dates.max() - dates.min()).days >= least
            and _chance(beside_trend, _part(dates, part).to_numpy()) < _LEVEL
        )
        origin = dates.sort_values().iloc[len(dates) // 2]
        return cls(dates.name, origin.to_pydatetime(), dates.max().to_pydatetime(), parts)

    def clipped(self, dates: pd.Series) -> pd.Series:
        """A tree treats all later dates as the latest, and no adviser should do otherwise."""
        return dates.mask(dates > self.latest, self.latest)

    def numbers(self, dates: pd.Series) -> dict[str, pd.Series]:
        days = (self.clipped(dates) - self.origin) / np.timedelta64(1, "D")
        parts = {f"{self.name} ({part})": _part(dates, part) for part in self.parts}
        return {self.name: days} | parts


def _part(dates: pd.Series, part: str) -> pd.Series:
    return getattr(dates.dt, part.replace("weekday", "day_of_week")).astype(float)


def _chance(outcomes: Array, groups: Array) -> float:
    """How likely the groups' means are to differ this much by chance, in any of the outcomes."""
    samples = [outcomes[groups == group] for group in np.unique(groups)]
    varying = outcomes.std(axis=0) > 1e-12
    if not 1 < len(samples) < len(groups) or not varying.any():
        return 1.0
    test = stats.f_oneway(*(sample[:, varying] for sample in samples))
    return float(np.min(test.pvalue) * varying.sum())
