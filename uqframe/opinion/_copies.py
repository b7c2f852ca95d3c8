"""Telling rows that were copied from rows that are alike by chance.

A copy must be held out with its original, or it is not new to the model. But where columns have
few values, new rows repeat old ones too, and holding out all that are alike would hide what the
model rightly knows.
"""

from typing import Any

import numpy as np

from uqframe._math.arrays import Array
from uqframe.tables._hashing import copy_groups

_CHANCE = 0.05  # rows that one would expect to match a given row
_MOST_COPIES = 12  # more rows than this are a common kind of row, unless their values are rare
_MIXED_SHARE = 0.15


def ties(values: Array, target: Array, groups: Any) -> tuple[Array, Array]:
    """A number for each set of rows that must stay together, and how often each row occurs."""
    rows = len(values)
    alike = copy_groups(values)
    identical = copy_groups(np.column_stack([alike, target]))
    key = np.arange(rows) + 2 * rows
    if len(repeated := np.flatnonzero(_counts(alike) > 1)):
        sizes, twins = _counts(alike)[repeated], _counts(identical)[repeated]
        own = np.where(sizes <= _MOST_COPIES, sizes - 1, 0)
        expected = np.full(len(repeated), float(rows))
        for column in values.T:
            expected *= (_counts(column)[repeated] - own) / rows
        # Copies share their label. Where many do not, each row was observed on its own.
        are_observed = np.average(twins < sizes, weights=1 / sizes) > _MIXED_SHARE
        if are_observed:
            expected = np.maximum(expected, sizes)
        with_target = expected * (_counts(target)[repeated] - twins) / rows
        rare = repeated[(with_target < _CHANCE) & (twins <= _MOST_COPIES)]
        key[rare] = rows + identical[rare]
        key[repeated[expected < _CHANCE]] = alike[repeated[expected < _CHANCE]]
    return copy_groups(key[:, np.newaxis], groups), _counts(key)


def _counts(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which]
