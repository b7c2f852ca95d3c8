"""Unfitted copies of estimators."""

from typing import Any


def unfitted_copy(estimator: Any) -> Any:
    """scikit-learn's `clone`, also for CatBoost, which fails it by copying its list parameters."""
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:
        if isinstance(estimator, list | tuple):
            return type(estimator)(map(unfitted_copy, estimator))
        parameters = estimator.get_params(deep=False)
        return type(estimator)(**{name: unfitted_copy(one) for name, one in parameters.items()})
