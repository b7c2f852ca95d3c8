"""From `cv=` to pairs of training and held-out rows, made one at a time."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.evaluation._bench import Bench, CannotRunError
from uqframe.tables import to_pandas


@dataclass(frozen=True)
class Split:
    train: Array
    test: Array


def make_splits(cv: Any, bench: Bench) -> tuple[Iterator[Split], Any]:
    """The splits, and their number, or None if that cannot be known beforehand."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    X, y, groups = to_pandas(bench.X), bench.y, bench.groups
    if isinstance(cv, Integral) and bench.numeric:  # shuffled, as rows are often sorted by target
        cv = (KFold if groups is None else GroupKFold)(cv, shuffle=True, random_state=bench.seed)
    elif isinstance(cv, Integral):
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


def kin_splits(cv: Any, bench: Bench) -> tuple[Iterator[Split], Any]:
    """As `make_splits`, with the copies of a row on one side too."""
    kin = bench.kin
    if not isinstance(cv, Integral):
        splits, count = make_splits(cv, bench)
        return (_apart(split, kin) for split in splits), count
    first, folds = np.unique(kin, return_index=True)[1], int(cv)
    if folds < 2:
        raise ValueError(f"cv must be at least 2 folds; got {cv!r}.")
    if len(first) < folds:
        raise CannotRunError(
            f"{folds} folds need as many distinct rows or groups, and there are {len(first)}."
        )
    # Dealt out class by class, so that every fold gets its share of each.
    shuffled = np.random.default_rng(bench.seed).permutation(len(first))
    dealt = shuffled[np.argsort(bench.classes[first][shuffled], kind="stable")]
    fold = (np.argsort(dealt) % folds)[kin]
    pairs = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(folds)]
    return iter(Split(*pair) for pair in pairs), folds


def stratified_order(classes: Array, random: np.random.Generator) -> Array:
    """A random order whose every start has the classes in proportion, and two of each first."""
    shuffled = random.permutation(len(classes))
    of_class = pd.Series(classes[shuffled]).groupby(classes[shuffled])
    rank, size = of_class.cumcount().to_numpy(), of_class.transform("size").to_numpy()
    return shuffled[np.argsort(np.where(rank < 2, rank - 2, rank / size), kind="stable")]


def _apart(split: Split, kin: Array) -> Split:
    """Copies stay on the side of the first of them; those on the other side are left out."""
    rows = np.sort(np.concatenate([split.train, split.test]))
    first = rows[np.unique(kin[rows], return_index=True)[1]]
    held_out = np.isin(kin, kin[np.intersect1d(first, split.test)])
    return Split(split.train[~held_out[split.train]], split.test[held_out[split.test]])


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
