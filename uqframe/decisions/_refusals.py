"""Finding the rows whose categories a strict encoder refuses, so that the others can be decided."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.novelty._watched import shown_value
from uqframe.tables import Schema, count_rows, is_sparse, take_rows
from uqframe.tables._values import Value, as_table, distinct_values

# By position: a column's values that the model has taken, and whether it knows no others.
Known: TypeAlias = dict[int, tuple[list[Value], bool]]

_REFUSAL = re.compile(
    r"(unknown|unseen|new) (categor|label|level|value)|category not in", re.IGNORECASE
)
_NO_PREDICTION = "no prediction: the model refuses a category that it has never seen"
_MOST_ROWS = 10_000
_MOST_COLUMNS = 200
_MOST_VALUES = 1000


def is_about_a_category(error: Exception) -> bool:
    """Encoders have no error of their own for this, so only the words can tell."""
    return _REFUSAL.search(str(error)) is not None


def known_values(X: Any, schema: Schema | None) -> Known:
    """From the model's schema, and for its other columns of few values from rows that it took."""
    known: Known = {}
    table = as_table(take_rows(X, slice(_MOST_ROWS)))
    if not is_sparse(table) and table.shape[1] <= _MOST_COLUMNS:
        for at, (_, column) in enumerate(table.items()):
            if column.dtype.kind == "f" and (column.dropna() % 1).any():
                continue
            codes, values = distinct_values(column)
            if len(values) <= _MOST_VALUES and not (schema and at in schema.unused):
                known[at] = [values[code] for code in np.unique(codes)], False
    for at, labels in schema.categories.items() if schema else ():
        gap = [None] if at in known and None in known[at][0] else []
        known[at] = distinct_values(pd.Series(labels, dtype=object))[1][:-1] + gap, True
    return known


def refusals(read: Callable[[Any], object], X: Any, known: Known) -> Array:
    """For each row that `read` refuses, the reason; else "". Any other error is raised.

    Rows with the same new values share their fate, so the model is asked about one of each kind.
    """
    table = as_table(X)
    kinds = np.zeros((count_rows(X), len(known) + 1), np.intp)
    words = np.full(len(kinds), "", object)
    for place, (at, (taken, is_whole)) in enumerate(() if is_sparse(table) else known.items()):
        codes, values = distinct_values(table.iloc[:, at])
        is_new = ~pd.Index(values, dtype=object).isin(taken)
        kind = np.arange(1, len(values) + 1)
        if is_whole:  # all values that it does not know are alike to it; the last is the gap
            kind[:-1] = 1
        kinds[:, place] = (kind * is_new)[codes]
        name = table.columns[at] if isinstance(table.columns[at], str) else f"column {at}"
        new = np.flatnonzero(kinds[:, place])
        words[new] += np.array([f", {_cell(name, values[code])}" for code in codes[new]], object)

    _, first, kind = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    refused = _failing(read, X, first)[kind.ravel()] & kinds.any(axis=1)
    refused[~refused] = _failing(read, X, np.flatnonzero(~refused))
    reasons = np.full(len(kinds), "", object)
    reasons[refused] = [_NO_PREDICTION + (f" ({new[2:]})" if new else "") for new in words[refused]]
    return reasons


def _failing(read: Callable[[Any], object], X: Any, rows: Array) -> Array:
    try:
        read(take_rows(X, rows))
    except Exception as error:
        if not is_about_a_category(error) or not len(rows):
            raise
    else:
        return np.zeros(len(rows), bool)
    if len(rows) == 1:
        return np.ones(1, bool)
    return np.concatenate([_failing(read, X, half) for half in np.array_split(rows, 2)])


def _cell(name: str, value: Value) -> str:
    return f"{name} is missing" if value is None else f"{name}={shown_value(value)}"
