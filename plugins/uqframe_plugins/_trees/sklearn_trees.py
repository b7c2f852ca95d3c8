"""Reading scikit-learn's trees, and feeding them as scikit-learn does."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from uqframe.tables import (
    Schema,
    as_numbers,
    is_frame,
    is_sparse,
    take_rows,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._trees.flat import FlatTrees, Splits

_DENSE_VALUES = 2**21


def flatten(estimators: Iterable[Any]) -> FlatTrees:
    trees = [
        Splits(t.children_left, t.children_right, t.feature, t.threshold, t.missing_go_to_left)
        for t in (estimator.tree_ for estimator in estimators)
    ]
    return FlatTrees.of(trees, np.float32)


def find_leaves(trees: FlatTrees, schema: Schema, X: Any) -> Array:
    """Check `X`, cast it to float32, and walk it: (trees, rows)."""
    X = schema.conform(X)
    if is_sparse(X):
        with np.errstate(over="ignore"):
            X = X.tocsr().astype(np.float32)
        _refuse_infinity(X.indices[np.isinf(X.data)], schema)
        X = X[:, trees.used]

    def walk(part: Any) -> Array:
        if is_sparse(part):
            return trees.walk(part.toarray())
        values = _as_float32(part)
        _refuse_infinity(np.flatnonzero(np.isinf(values).any(axis=0)), schema)
        return trees.walk(values[:, trees.used])

    rows, width = np.shape(X)
    step = max(_DENSE_VALUES // width, 1)
    if rows <= step:
        return walk(X)
    return np.hstack([walk(take_rows(X, slice(at, at + step))) for at in range(0, rows, step)])


def _as_float32(X: Any) -> Array:
    """scikit-learn reads a category of numbers by its values."""
    dtypes = X.dtypes.tolist() if is_frame(X) else []
    categorical = [at for at, dtype in enumerate(dtypes) if dtype.name == "category"]
    values = {
        at: as_numbers(X.iloc[:, [at]].astype(object), np.float32)[:, 0] for at in categorical
    }
    return as_numbers(X, np.float32, values)


def _refuse_infinity(found_in: Array, schema: Schema) -> None:
    if len(found_in):
        raise ValueError(
            f"Column {schema.label(int(found_in[0]))} of X holds infinity, or a value too large "
            "for float32. Replace it with a finite number, or with NaN if it is missing."
        )
