"""What every adapter asks of a model: its library, whether it is fitted, and its columns."""

import sys
from collections.abc import Iterable
from typing import Any

import uqframe as uq
from uqframe.tables import Schema


class OtherTaskError(uq.UnsupportedModelError):
    """The model predicts neither one class nor one number, so its own output is no use either."""


def is_instance(model: object, module: str, *class_names: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded has made no model."""
    library = sys.modules.get(module)
    classes = tuple(getattr(library, name) for name in class_names if hasattr(library, name))
    return isinstance(model, classes)


def is_regressor(model: Any) -> bool:
    """By scikit-learn's tag; without one, whatever predicts and shows no sign of classes."""
    try:
        kind = model.__sklearn_tags__().estimator_type
    except (AttributeError, TypeError):
        kind = getattr(model, "_estimator_type", None)
    has_classes = hasattr(model, "predict_proba") or hasattr(model, "classes_")
    return hasattr(model, "predict") and (kind == "regressor" if kind else not has_classes)


def require_fitted(model: Any) -> None:
    """Raise scikit-learn's NotFittedError, a ValueError, which says to call `fit`."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)


def schema_of(model: Any, **facts: Any) -> Schema | None:
    """By scikit-learn's conventions; None for a model that does not say, as one that reads text."""
    is_catboost = hasattr(model, "get_cat_feature_indices")  # true of a frozen one too
    names = getattr(model, "feature_names_" if is_catboost else "feature_names_in_", None)
    if names is not None:
        return named_schema(names, **facts)
    count = getattr(model, "n_features_in_", None)
    return Schema(int(count), **facts) if count else None


def required_schema(model: Any, **facts: Any) -> Schema:
    """The schema of one of scikit-learn's own fitted models."""
    return schema_of(model, **facts) or Schema(model.n_features_in_, **facts)


def named_schema(names: Iterable[Any], **facts: Any) -> Schema:
    """Columns of these names, unless they are the ones that LightGBM makes up for an array."""
    labels = tuple(map(str, names))
    made_up = all(name == f"Column_{i}" for i, name in enumerate(labels))
    return Schema(len(labels), None if made_up else labels, **facts)


def renamed_schema(state: dict[str, Any], old_name: str = "columns") -> dict[str, Any]:
    """A stored state, with its schema under today's name."""
    return {"schema" if name == old_name else name: value for name, value in state.items()}
