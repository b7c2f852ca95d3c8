"""Rows and column names as the boosting libraries and scikit-learn's wrappers see them."""

from collections.abc import Iterable
from typing import Any

from uqframe_plugins._shared.checks import Columns
from uqframe_plugins._shared.walk import Array


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: slice | Array) -> Any:
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return getattr(X, "iloc", X)[rows]


def fitted_columns(model: Any) -> Columns | None:
    """None for a model that does not say, such as one that reads text."""
    is_catboost = hasattr(model, "get_cat_feature_indices")  # true of a frozen one too
    names = getattr(model, "feature_names_" if is_catboost else "feature_names_in_", None)
    if names is not None:
        return named_columns(names)
    count = getattr(model, "n_features_in_", None)
    return Columns(int(count), None) if count else None


def named_columns(names: Iterable[Any]) -> Columns:
    """Columns of these names, unless they are the ones that LightGBM makes up for an array."""
    labels = tuple(map(str, names))
    made_up = all(name == f"Column_{i}" for i, name in enumerate(labels))
    return Columns(len(labels), None if made_up else labels)


def check_columns(columns: Columns | None, X: Any) -> None:
    """`Columns.check`, allowing for the ways in which the boosting libraries respell names."""
    if columns is None:
        return
    names = columns.names
    if names is not None and hasattr(X, "columns"):
        spelled = {spelling: str(name) for name in X.columns for spelling in _spellings(name)}
        given = set(map(str, X.columns))
        names = tuple(name if name in given else spelled.get(name, name) for name in names)
        # CatBoost numbers an array's columns, and any frame of that width may stand for it.
        if names == tuple(map(str, range(len(names)))) and given.isdisjoint(names):
            names = None
    Columns(columns.count, names).check(X)


def _spellings(name: Any) -> list[str]:
    """LightGBM replaces spaces, and XGBoost joins the levels of a MultiIndex."""
    levels = name if isinstance(name, tuple) else (name,)
    return [str(name).replace(" ", "_"), " ".join(map(str, levels))]
