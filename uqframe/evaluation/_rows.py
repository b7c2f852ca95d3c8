"""The caller's rows, where all of them are needed at once."""

from typing import Any

import numpy as np

from uqframe._math.arrays import Array
from uqframe.tables import as_rows, is_sparse
from uqframe.tables._containers import is_dask, is_records, records_frame
from uqframe.tables._copies import ties
from uqframe.tables._hashing import copy_groups
from uqframe.tables._values import as_table, distinct_values


def in_memory(X: Any) -> Any:
    """`as_rows`, with a Dask collection computed and a dict of columns made a frame."""
    X = as_rows(X.compute() if is_dask(X) else X)
    return records_frame(X) if is_records(X) and len(X) == 1 else X


def by_columns(X: Any) -> Any:
    """A pandas frame or a sparse matrix, with a column for each key if the rows are dicts."""
    return as_table(records_frame(X) if is_records(X) else X)


def kin_of(X: Any, classes: Array, groups: Array | None) -> Array:
    """Equal numbers for rows that are copies or share a group.

    Where columns have few values, rows are alike by chance, and new rows will be too. Those are
    no copies: holding them out together would hide what a model rightly knows.
    """
    alike = copy_groups(X)
    if is_sparse(X) or alike.max() + 1 == len(alike):
        return copy_groups(X, groups)
    codes = np.column_stack([distinct_values(column)[0] for _, column in by_columns(X).items()])
    return ties(codes, classes, groups)[0]
