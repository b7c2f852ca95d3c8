"""Rows in whatever container the user brings: frames, arrays, sparse matrices, lists."""

import sys
from typing import Any

import numpy as np

from uqframe._arrays import Array
from uqframe.members import Members


def as_rows(X: Any) -> Any:
    """`X` in a form that can be counted and sliced, with its values untouched."""
    if is_dask(X):
        raise TypeError(
            "Only `quantify` takes a Dask collection. Call compute() on it first, or apply this "
            "to each part with map_partitions."
        )
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, Members | list | tuple):
        return X
    if hasattr(X, "__getitem__") and len(getattr(X, "shape", ())) > 0:
        return X
    if hasattr(X, "__array__") and np.ndim(X) > 0:
        return np.asarray(X)
    raise TypeError(
        "X must hold rows of features: a frame, an array, a sparse matrix or a list of rows; "
        f"got {type(X).__name__}."
    )


def is_dask(X: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(X))


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def slice_rows(X: Any, start: int, stop: int) -> Any:
    return getattr(X, "iloc", X)[start:stop]


def take_rows(X: Any, positions: Array) -> Any:
    from sklearn.utils import _safe_indexing  # public, despite its name

    return _safe_indexing(X, positions)


def index_of(X: Any) -> Any:
    """The pandas index that results for `X` should carry, or None."""
    return X.index if hasattr(X, "iloc") else None
