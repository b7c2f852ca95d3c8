"""Turning a user's columns, categories among them, into the numbers that a tree splits."""

import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from uqframe_plugins._shared.checks import Columns
from uqframe_plugins._shared.walk import Array, frozen

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
_LABELS = {"string", "bytes", "mixed", "mixed-integer", "interval", "empty"}
_PRIOR_WEIGHT = 5.0  # rows at the overall mean that each level's mean is smoothed with


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of the training rows. A category is encoded as its level's position."""

    count: int
    names: tuple[str, ...] | None
    levels: dict[int, dict[Any, int]]  # by column

    @classmethod
    def of(cls, X: Any, used: Array) -> Self:
        """From the rows marked as `used`. Unordered levels start in alphabetical order."""
        if not isinstance(X, pd.DataFrame):
            names = tuple(map(str, X.columns)) if hasattr(X, "columns") else None
            return cls(np.shape(X)[1], names, {})
        levels = {}
        for position, (name, column) in enumerate(X.items()):
            if is_ordered(column):
                levels[position] = _numbered(column.cat.categories.tolist())
            elif _holds_categories(name, column):
                found = _factorized(name, column[used])[1]
                levels[position] = _numbered(sorted(found, key=lambda x: (str(x), repr(x))))
        return cls(X.shape[1], tuple(map(str, X.columns)), levels)

    def ranked_by(self, columns: list[int], X: Array, target: Array, weight: Array) -> Self:
        """With the levels of these columns in the order of their smoothed mean target."""
        levels = dict(self.levels)
        for column in columns:
            known = ~np.isnan(X[:, column])
            codes, old = X[known, column].astype(np.intp), list(levels[column])
            deviation = target - np.average(target, weights=weight)
            means = np.bincount(codes, (weight * deviation)[known], len(old)) / (
                np.bincount(codes, weight[known], len(old)) + _PRIOR_WEIGHT
            )
            rounded = np.round(means / (np.abs(deviation[weight > 0]).max() or 1.0), 12)
            levels[column] = _numbered([old[i] for i in np.argsort(rounded, kind="stable")])
        return type(self)(self.count, self.names, levels)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def encode(self, X: Any) -> Array:
        """Read-only floats, with NaN for a missing value or an unseen level."""
        X = as_table(X, keep_objects=bool(self.levels))
        Columns(self.count, self.names).check(X)
        if isinstance(X, pd.DataFrame) or self.levels:
            X = self._encode_frame(pd.DataFrame(X))
        values = np.ascontiguousarray(X if isinstance(X, np.ndarray) else _as_floats(X))
        if np.isinf(values).any():
            column = self.name(int(np.isinf(values).any(axis=0).argmax()))
            raise ValueError(
                f"Input X contains infinity, in column {column!r}. Replace it with a finite "
                "number, or with NaN if it is missing."
            )
        return frozen(values)

    def features(self, X: Any) -> Any:
        """Floats and, in a frame, pandas categories that keep even the unseen levels."""
        values = self.encode(X)
        if self.names is None:
            return values
        given = pd.DataFrame(as_table(X, keep_objects=bool(self.levels)))
        frame = pd.DataFrame(values, given.index, list(self.names))
        for column in self.levels:
            frame.isetitem(column, given.iloc[:, column].astype("category").array)
        return frame

    def _encode_frame(self, frame: pd.DataFrame) -> Array:
        if not self.levels and all(dtype.kind in "biuf" for dtype in frame.dtypes):
            return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))
        values = np.empty(frame.shape)
        for position, (_, column) in enumerate(frame.items()):
            name = self.name(position)
            if position in self.levels:
                values[:, position] = _positions(name, column, self.levels[position])
            else:
                values[:, position] = _numbers(name, column)
        return values


def as_table(X: Any, *, keep_objects: bool = False) -> Any:
    """A frame as it is, and anything else as an array, with scikit-learn's errors."""
    if isinstance(X, pd.DataFrame):
        if X.empty:
            _as_floats(np.empty(X.shape))
        return X
    if keep_objects:
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        table = check_array(rows, dtype=None, ensure_all_finite=False, input_name="X")
    else:
        table = _as_floats(X)
    # Frames of other libraries keep their names.
    return pd.DataFrame(table, columns=list(X.columns)) if hasattr(X, "columns") else table


def is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)


def _as_floats(X: Any) -> Array:
    return np.asarray(check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X"))


def _numbered(levels: list[Any]) -> dict[Any, int]:
    return {level: position for position, level in enumerate(levels)}


def _holds_categories(name: Any, column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biuf":
        return False
    kind = pd.api.types.infer_dtype(column.dropna())
    if kind not in _NUMBERS | _LABELS:
        raise TypeError(
            f"Column {name!r} holds {kind} values. Convert it to real numbers (a date to days "
            "since some origin, say), to text or to a pandas category."
        )
    return kind in _LABELS


def _factorized(name: Any, column: pd.Series) -> tuple[Array, list[Any]]:
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds values that cannot be categories ({error}). Convert them to "
            "text or numbers."
        ) from None
    return codes, found.tolist()


def _positions(name: str, column: pd.Series, levels: dict[Any, int]) -> Array:
    codes, found = _factorized(name, column)
    unseen = {_kind(level): level for level in found if level not in levels}
    for kind, level in unseen.items():
        # Codes in place of labels, or 1 in place of "1", would all pass for missing values.
        if levels and not any(_kind(known) == kind for known in levels):
            raise ValueError(
                f"Column {name!r} holds {level!r}, but its categories in training were of another "
                f"type, such as {next(iter(levels))!r}. Give it the type that it had in training."
            )
    positions = [levels.get(level, math.nan) for level in found]
    return np.array([*positions, math.nan]).take(codes)  # a missing value has the code -1


def _kind(level: Any) -> type:
    if isinstance(level, Real | Decimal | np.bool_):
        return Real
    return str if isinstance(level, str) else object


def _numbers(name: str, column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    objects = column.to_numpy(object)
    known = ~pd.isna(objects)
    for value in objects[known]:
        if _kind(value) is not Real:
            raise ValueError(
                f"Column {name!r} held numbers in training, but now holds {value!r}. Convert it "
                "to numbers, with NaN for a missing value."
            )
    return np.where(known, objects, np.nan).astype(np.float64)
