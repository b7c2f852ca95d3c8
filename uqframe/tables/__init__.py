"""The one door for rows: containers, names, kinds of value, gaps and categories.

An adapter describes its model's columns as a `Schema`, and passes each block of rows through it.
pandas and narwhals are imported only when they are needed.
"""

from uqframe.tables._containers import (
    as_rows,
    count_rows,
    index_of,
    is_frame,
    is_sparse,
    take_rows,
    to_pandas,
    try_as_pandas,
)
from uqframe.tables._numbers import as_numbers, category_codes
from uqframe.tables._schema import Schema

__all__ = [
    "Schema",
    "as_numbers",
    "as_rows",
    "category_codes",
    "count_rows",
    "index_of",
    "is_frame",
    "is_sparse",
    "take_rows",
    "to_pandas",
    "try_as_pandas",
]

STORED: dict[str, str] = {}
