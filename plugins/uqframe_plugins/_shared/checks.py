"""Checks on models and their input that every adapter makes."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import uqframe as uq


def is_instance(model: object, module: str, *class_names: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded has made no model."""
    library = sys.modules.get(module)
    classes = tuple(getattr(library, name) for name in class_names if hasattr(library, name))
    return isinstance(model, classes)


def is_sparse(X: Any) -> bool:
    return is_instance(X, "scipy.sparse", "spmatrix", "sparray")


def require_fitted(model: Any) -> None:
    """Raise scikit-learn's NotFittedError, a ValueError, which says to call `fit`."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)


@dataclass(frozen=True)
class Columns:
    """The columns that a model was fitted on."""

    count: int
    names: tuple[str, ...] | None

    @classmethod
    def of(cls, model: Any) -> Self:
        """From a model that follows scikit-learn's conventions."""
        names = getattr(model, "feature_names_in_", None)
        return cls(int(model.n_features_in_), None if names is None else tuple(map(str, names)))

    def check(self, X: Any) -> None:
        """Refuse missing, extra or reordered columns."""
        shape = np.shape(X)
        if len(shape) != 2:
            raise ValueError(
                f"X must have two axes, (rows, features); got {len(shape)}. For a single row, "
                "use X.reshape(1, -1) or frame.iloc[[i]]."
            )
        if self.names is not None and hasattr(X, "columns"):
            is_arrow = hasattr(type(X), "column_names")
            given = tuple(map(str, X.column_names if is_arrow else X.columns))
            if given != self.names:
                raise ValueError(_name_mismatch(given, self.names))
        if shape[1] != self.count:
            raise ValueError(
                f"X has {shape[1]} columns, but the model was fitted on {self.count} features. "
                "Pass the same columns in the same order."
            )
        if self.names is None and _is_numbered_out_of_order(X):
            warnings.warn(
                "The columns of X are numbered out of order. The model knows no names, so it takes "
                "them by position: sort them, unless it was fitted on them in this order.",
                uq.UncertaintyWarning,
                stacklevel=2,
            )

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names else str(column)


def _is_numbered_out_of_order(X: Any) -> bool:
    if not (hasattr(X, "iloc") and X.columns.dtype.kind in "iu"):
        return False
    return not X.columns.is_monotonic_increasing and set(X.columns) == set(range(X.shape[1]))


def _name_mismatch(given: tuple[str, ...], fitted: tuple[str, ...]) -> str:
    missing = sorted(set(fitted) - set(given))
    extra = sorted(set(given) - set(fitted))
    faults = [f"{what} {few[:10]}" for what, few in (("missing", missing), ("extra", extra)) if few]
    same_length = len(given) == len(fitted)
    fault = " and ".join(faults) or ("in another order" if same_length else "repeated")
    return (
        f"The columns of X do not match the feature names that the model was fitted on: {fault}. "
        f"Select them in the fitted order, which starts {list(fitted[:10])}."
    )
