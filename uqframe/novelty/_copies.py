"""Rows that were copied, as by a sampler or a join, told from rows that are equal by chance."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from uqframe._math.arrays import Array
from uqframe.tables import take_rows
from uqframe.tables._hashing import copy_groups
from uqframe.tables._values import as_table, distinct_values

_LIKELY_ENOUGH = 0.01  # the number of such rows that chance must be expected to give
_FEW_LEVELS = 100
_MOST_COLUMNS = 300  # beyond it, no two rows are equal by chance


def true_copies(X: Any, unused: Collection[int] = ()) -> Array:
    """Numbers from 0, in the order of the rows, that are equal for copies.

    A few flags or categories make equal rows by chance, and new rows will equal them too. To hold
    those out together would hide whole patterns from the model, so each counts for itself.
    """
    equal = copy_groups(X, None, unused)
    first = firsts(equal)
    if len(first) == len(equal):
        return equal
    by_chance = len(equal) * _chance(as_table(take_rows(X, first)), unused) >= _LIKELY_ENOUGH
    return np.asarray(pd.factorize(np.where(by_chance[equal], ~np.arange(len(equal)), equal))[0])


def firsts(groups: Array) -> Array:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def _chance(distinct: Any, unused: Collection[int]) -> Array:
    """The probability of each row, were its columns drawn independently."""
    rows, width = distinct.shape
    if width > _MOST_COLUMNS:
        return np.zeros(rows)
    chance = np.ones(rows)
    for at in sorted(set(range(width)).difference(unused)):
        if sparse.issparse(distinct):
            column = pd.Series(distinct[:, [at]].toarray().ravel())
        else:
            column = distinct.iloc[:, at]
        codes, values = distinct_values(column)
        # Among many levels, a row's own value is no sign that it can come again.
        chance *= (np.bincount(codes)[codes] - (len(values) > _FEW_LEVELS)) / rows
        if not chance.any():
            break
    return chance
