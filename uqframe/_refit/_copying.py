"""Unfitted copies of any library's model, as like the original as can be."""

import sys
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

_LIGHTGBM_PATIENCE = (
    "early_stopping_round",
    "early_stopping_rounds",
    "early_stopping",
    "n_iter_no_change",
)
_LIGHTGBM_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "max_iter"),
)
_CATBOOST_STOPPING = (
    *("n_estimators", "num_boost_round", "num_trees", "eta", "early_stopping_rounds", "od_type"),
    *("od_wait", "od_pval", "use_best_model", "best_model_min_trees", "eval_fraction"),
)
# It would choose these anew, and otherwise, for fewer rounds.
_CATBOOST_CHOSEN = (
    "learning_rate",
    "boosting_type",
    "leaf_estimation_iterations",
    "max_ctr_complexity",
)
_CATBOOST_LOGGING = ("verbose", "silent", "verbose_eval", "metric_period")


def needs_fitting(estimator: Any) -> bool:
    """A frozen estimator does not, nor does a model with no `fit`, such as a native Booster."""
    if isinstance(estimator, list | tuple):
        return any(map(needs_fitting, estimator))
    return can_refit(estimator) and not isinstance(estimator, FrozenEstimator)


def can_refit(model: Any) -> bool:
    """Whether a copy of the model, or of every one in a list, can be fitted."""
    if isinstance(model, list | tuple):
        return all(map(can_refit, model))
    return hasattr(type(model), "fit")  # a CVBooster makes up any attribute that it is asked for


def thawed(estimator: Any) -> Any:
    """The model inside a FrozenEstimator, or inside each of a list."""
    if isinstance(estimator, list | tuple):
        return [thawed(one) for one in estimator]
    return thawed(estimator.estimator) if isinstance(estimator, FrozenEstimator) else estimator


def unfitted_copy(estimator: Any, *, as_fitted: bool = True) -> Any:
    """scikit-learn's `clone`, for any library's model or a list of them.

    Unless `as_fitted` is false, the copy of a fitted booster is set to the rounds that it kept, so
    that it needs no validation rows, and to the categorical columns that its `fit` was told of.
    """
    if isinstance(estimator, list | tuple):
        return type(estimator)(unfitted_copy(one, as_fitted=as_fitted) for one in estimator)
    if not isinstance(estimator, BaseEstimator) and is_of(estimator, "catboost", "CatBoost"):
        settle = as_fitted and estimator.is_fitted()
        return type(estimator)(
            **(_catboost_as_fitted(estimator) if settle else estimator.get_params())
        )
    if as_fitted and hasattr(type(estimator), "unfitted_copy"):
        return estimator.unfitted_copy()
    try:
        copy = clone(estimator, safe=False)
    except RuntimeError:  # CatBoost, somewhere inside, copies its list parameters
        parameters = estimator.get_params(deep=False).items()
        copy = type(estimator)(
            **{name: unfitted_copy(one, as_fitted=False) for name, one in parameters}
        )
    if as_fitted and isinstance(estimator, Pipeline):
        copy.steps[-1] = (copy.steps[-1][0], unfitted_copy(estimator.steps[-1][1]))
    elif (
        as_fitted
        and is_of(estimator, "xgboost", "XGBModel")
        and hasattr(estimator, "best_iteration")
    ):
        rounds = estimator.best_iteration + 1
        copy.set_params(n_estimators=rounds, early_stopping_rounds=None, callbacks=None)
    elif as_fitted and is_of(estimator, "lightgbm", "LGBMModel") and hasattr(estimator, "booster_"):
        copy = type(copy)(**_lightgbm_as_fitted(estimator, copy.get_params()))
    return copy


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator, or those of a list, and every one nested in their parameters."""
    for one in estimator if isinstance(estimator, list | tuple) else [estimator]:
        yield one
        if isinstance(one, BaseEstimator):
            yield from (part for part in one.get_params().values() if hasattr(type(part), "fit"))


def _lightgbm_as_fitted(model: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    if model.best_iteration_ or any(parameters.get(name) for name in _LIGHTGBM_PATIENCE):
        dropped = _LIGHTGBM_PATIENCE + _LIGHTGBM_ROUNDS
        parameters = {name: value for name, value in parameters.items() if name not in dropped}
        parameters["n_estimators"] = model.best_iteration_ or model.n_estimators_
    if columns := model.booster_.params.get("categorical_column"):
        parameters["categorical_column"] = columns
    return parameters


def _catboost_as_fitted(model: Any) -> dict[str, Any]:
    dropped = _CATBOOST_STOPPING + _CATBOOST_LOGGING
    columns = {
        "cat_features": model.get_cat_feature_indices(),
        "text_features": model.get_text_feature_indices(),
        "embedding_features": model.get_embedding_feature_indices(),
    }
    return {
        **{name: value for name, value in model.get_params().items() if name not in dropped},
        **{name: positions for name, positions in columns.items() if positions},
        "iterations": model.tree_count_,
        **{
            name: value
            for name, value in model.get_all_params().items()
            if name in _CATBOOST_CHOSEN
        },
        "logging_level": "Silent",
        "allow_writing_files": False,
    }


def is_of(model: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing the library."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))
