"""Tables as arrays of numbers, with categories under the codes that they had in training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from uqframe._math.arrays import Array
from uqframe.tables._containers import is_frame
from uqframe.tables._kinds import ENCODE_IT


def category_codes(column: Any, categories: Sequence[Any]) -> tuple[Array, list[Any]]:
    """Each value's position in `categories`, NaN if missing or unseen; and the unseen values."""
    import pandas as pd

    try:
        which, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} holds values that cannot be categories ({error}). Convert "
            "them to text or numbers."
        ) from None
    values = found.tolist()
    position = {category: code for code, category in enumerate(categories)}
    known = np.array([*(position.get(value, np.nan) for value in values), np.nan])
    return known[which], [value for value in values if value not in position]


def as_numbers(X: Any, dtype: DTypeLike, coded: Mapping[int, Array] | None = None) -> Array:
    """A pandas frame or an array as `dtype`, with the `coded` columns in place of its own."""
    with np.errstate(over="ignore"):
        if not is_frame(X):
            return _array_as_numbers(np.asarray(X), dtype)
        coded = coded or {}
        if not coded and all(getattr(each, "char", "O") in "fd" for each in X.dtypes.tolist()):
            return np.asarray(X.to_numpy(dtype))
        values = np.empty(X.shape, dtype)
        for position, (name, column) in enumerate(X.items()):
            values[:, position] = (
                coded[position] if position in coded else _column_as_numbers(name, column, dtype)
            )
        return values


def _array_as_numbers(array: Array, dtype: DTypeLike) -> Array:
    try:
        if array.dtype.kind in "cmM":  # numpy would make floats of complex numbers and times
            raise TypeError(f"X holds {array.dtype}")
        return array.astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"This model takes real numbers only ({error}). {ENCODE_IT}") from None


def _column_as_numbers(name: Any, column: Any, dtype: DTypeLike) -> Array:
    try:
        # Numbers as categories would be read by their codes, which depend on the batch.
        if column.dtype.name != "category" and column.dtype.kind not in "cmM":
            return np.asarray(column.to_numpy(dtype, na_value=np.nan))
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"Column {name!r} of X holds {column.dtype} values where the model takes real numbers "
        f"only. {ENCODE_IT}"
    )
