"""A seeded hash of each row's values.

Saved gates compare against it, so it must never change. That rules out Python's and pandas' own.
"""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from uqframe._arrays import Array
from uqframe.decisions._tables import Value, as_floats, as_table, distinct_values

_GAP = 2**32  # beyond the bits of any number


def hash_rows(X: Any, seed: int) -> Array:
    """A number in [0, 1) for each row, the same for equal values in any container or dtype."""
    table = as_table(X)
    rows, width = table.shape
    salts = _mixed(_mixed(np.arange(1, width + 1, dtype=np.uint64)) + np.uint64(seed))
    sums = np.zeros(rows, np.uint64)
    if sparse.issparse(table):
        cells = table.tocoo(copy=True)
        cells.sum_duplicates()
        np.add.at(sums, cells.row, _terms(_number_bits(cells.data), salts[cells.col]))
    else:
        for position, salt in enumerate(salts):
            sums += _terms(_column_bits(table.iloc[:, position]), salt)
    return np.asarray((_mixed(sums + np.uint64(seed)) >> np.uint64(11)) / 2.0**53)


def _terms(bits: Array, salts: Array) -> Array:
    """A zero adds nothing, so a sparse row has the hash of the dense one."""
    return np.where(bits == 0, np.uint64(0), _mixed(bits + salts))


def _column_bits(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return _number_bits(as_floats(column))
    codes, values = distinct_values(column)
    return np.array([_value_bits(value) for value in values], np.uint64)[codes]


def _value_bits(value: Value) -> int:
    if isinstance(value, str):
        digest = hashlib.blake2b(value.encode(errors="surrogatepass"), digest_size=8)
        return int.from_bytes(digest.digest(), "little")
    return _GAP if value is None else int(_number_bits(np.array([float(value)]))[0])


def _number_bits(numbers: Array) -> Array:
    """In single precision, so that float32 and float64 agree. Adding 0 turns -0 into 0."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32) + np.float32(0)
    return np.where(np.isnan(single), np.uint64(_GAP), single.view(np.uint32))


def _mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64: each bit of the input reaches every bit of the output."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits
