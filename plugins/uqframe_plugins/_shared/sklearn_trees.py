"""Reading scikit-learn's trees, and feeding them as scikit-learn does."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from uqframe_plugins._shared.checks import Columns, is_sparse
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
    if not is_sparse(X):
        values = _as_float32(X)
        _refuse_infinity(np.flatnonzero(np.isinf(values).any(axis=0)), columns)
        return trees.walk(values[:, trees.used])

    with np.errstate(over="ignore"):
        X = X.tocsr().astype(np.float32)
    _refuse_infinity(X.indices[np.isinf(X.data)], columns)
    X = X[:, trees.used]
    step = max(_DENSE_VALUES // len(trees.used), 1)
    starts = range(0, max(X.shape[0], 1), step)
    return np.hstack([trees.walk(X[start : start + step].toarray()) for start in starts])


def _as_float32(X: Any) -> Array:
    try:
        with np.errstate(over="ignore"):
            if hasattr(X, "iloc"):
                _refuse_kinds(X.dtypes)
                return np.asarray(X.to_numpy(np.float32, na_value=np.nan))
            _refuse_kinds([np.asarray(X).dtype])
            return np.asarray(X, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"This model takes real numbers only ({error}). Encode the columns as in training, "
            "or pass the whole Pipeline as the model."
        ) from None


def _refuse_kinds(dtypes: Iterable[Any]) -> None:
    """numpy would cast these to numbers without a word."""
    for dtype in dtypes:
        if dtype.kind == "c":
            raise TypeError(f"X holds {dtype}")


def _refuse_infinity(found_in: Array, columns: Columns) -> None:
    if len(found_in):
        raise ValueError(
            f"Column {columns.label(int(found_in[0]))} of X holds infinity, or a value too large "
            "for float32. Replace it with a finite number, or with NaN if it is missing."
        )
