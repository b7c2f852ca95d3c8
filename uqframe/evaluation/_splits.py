"""From `cv=` to pairs of training and held-out rows, made one at a time."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from uqframe._math.arrays import Array


@dataclass(frozen=True)
class Split:
    train: Array
    test: Array


def make_splits(cv: Any, X: Any, y: Array, groups: Array | None) -> tuple[Iterator[Split], Any]:
    """The splits, and their number, or None if that cannot be known beforehand."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    if isinstance(cv, Integral):
        cv = (StratifiedKFold if groups is None else StratifiedGroupKFold)(cv)
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be 'prefit', a number of folds, a scikit-learn splitter, or pairs of training "
            f"and held-out row numbers; got {cv!r}."
        )
    if hasattr(cv, "split"):
        pairs = cv.split(X, y, groups)
        count = cv.get_n_splits(X, y, groups) if hasattr(cv, "get_n_splits") else None
    else:
        pairs, count = cv, len(cv) if isinstance(cv, Sized) else None
    return _varied(_checked(pair, len(y), groups) for pair in pairs), count


def _varied(splits: Iterator[Split]) -> Iterator[Split]:
    """Refuse splits that all hold out the same rows, whose spread would feign certainty."""
    first = next(splits, None)
    if first is None:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    yield first
    alike = set()
    for split in splits:
        alike.add(np.array_equal(np.sort(split.test), np.sort(first.test)))
        yield split
    if alike == {True}:
        raise ValueError(
            "Every split in cv holds out the same rows, so they cannot show how much the results "
            "vary. Pass one split, or splits that differ."
        )


def _checked(pair: Any, rows: int, groups: Array | None) -> Split:
    numbers = np.arange(rows)
    try:
        train, test = (numbers[np.asarray(side)] if len(side) else numbers[:0] for side in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Each split in cv must be a pair (train, test) of row numbers below {rows:,} "
            f"({error})."
        ) from error
    if len(train) == 0 or len(test) < 2:
        raise ValueError(
            f"A split trains on {len(train):,} rows and holds out {len(test):,}. Ranking needs at "
            "least two held-out rows, and some to train on: use fewer folds or more rows."
        )
    owners, shared = (numbers, "rows") if groups is None else (groups, "groups")
    if np.isin(owners[test], owners[train]).any():
        raise ValueError(
            f"A split holds out {shared} that it also trains on, which would flatter the models. "
            f"Use a splitter that keeps {shared} apart, such as cv=5."
        )
    return Split(train, test)
