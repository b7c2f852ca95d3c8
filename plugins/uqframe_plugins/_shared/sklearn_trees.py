"""Reading scikit-learn's trees, and feeding them as scikit-learn does."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from uqframe_plugins._shared.checks import Columns, is_sparse
from uqframe_plugins._shared.inputs import take_rows
from uqframe_plugins._shared.walk import Array, FlatTrees, Tree

_DENSE_VALUES = 2**21


def flatten(estimators: Iterable[Any]) -> FlatTrees:
    trees = [
        Tree(t.children_left, t.children_right, t.feature, t.threshold, t.missing_go_to_left)
        for t in (estimator.tree_ for estimator in estimators)
    ]
    return FlatTrees.of(trees, np.float32)


def find_leaves(trees: FlatTrees, columns: Columns, X: Any) -> Array:
    """Check `X`, cast it to float32, and walk it: (trees, rows)."""
    columns.check(X)
    if is_sparse(X):
        with np.errstate(over="ignore"):
            X = X.tocsr().astype(np.float32)
        _refuse_infinity(X.indices[np.isinf(X.data)], columns)
        X = X[:, trees.used]

    def walk(part: Any) -> Array:
        if is_sparse(part):
            return trees.walk(part.toarray())
        values = _as_float32(part)
        _refuse_infinity(np.flatnonzero(np.isinf(values).any(axis=0)), columns)
        return trees.walk(values[:, trees.used])

    rows, width = np.shape(X)
    step = max(_DENSE_VALUES // width, 1)
    if rows <= step:
        return walk(X)
    return np.hstack([walk(take_rows(X, slice(at, at + step))) for at in range(0, rows, step)])


def _as_float32(X: Any) -> Array:
    is_frame = hasattr(X, "iloc")
    try:
        for dtype in X.dtypes if is_frame else [np.asarray(X).dtype]:
            if dtype.kind in "cmM":  # numpy would make floats of complex numbers and times
                raise TypeError(f"X holds {dtype}")
        with np.errstate(over="ignore"):
            values = X.to_numpy(np.float32, na_value=np.nan) if is_frame else X
            return np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"This model takes real numbers only ({error}). Encode the columns as in training, "
            "or pass the whole Pipeline as the model."
        ) from None


def _refuse_infinity(found_in: Array, columns: Columns) -> None:
    if len(found_in):
        raise ValueError(
            f"Column {columns.label(int(found_in[0]))} of X holds infinity, or a value too large "
            "for float32. Replace it with a finite number, or with NaN if it is missing."
        )
