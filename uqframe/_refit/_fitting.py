"""Fitting a copy of a model, with weights, groups and labels in the form that it takes."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter

from uqframe._math.arrays import Array
from uqframe._refit._copying import is_of, needs_fitting, thawed, unfitted_copy
from uqframe.storage import Versioned
from uqframe.tables import take_rows, try_as_pandas


class EncodedLabels(Versioned, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that takes only the labels 0, 1, 2 and so on, as XGBoost does, given any.

    Whatever in uqframe fits a model puts this around it where it is needed.

    Attributes
    ----------
    estimator_ : the fitted classifier, whose label i stands for ``classes_[i]``
    classes_ : array
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a copy of the estimator. The labels in an ``eval_set`` are encoded too."""
        check_classification_targets(y)
        self.classes_, codes = np.unique(np.ravel(y), return_inverse=True)
        for name in fit_params:
            if _own_name(name) == "eval_set":
                fit_params[name] = [
                    (rows, self._codes(labels)) for rows, labels in fit_params[name]
                ]
        self.estimator_ = fitted_copy(self.estimator, X, codes, sample_weight, **fit_params)
        return self

    def predict(self, X: Any) -> Array:
        """The estimator's labels, decoded."""
        return np.asarray(self.classes_[np.ravel(self.estimator_.predict(X)).astype(np.intp)])

    def predict_proba(self, X: Any) -> Array:
        """The estimator's probabilities."""
        return np.asarray(self.estimator_.predict_proba(X))

    def unfitted_copy(self) -> Self:
        """A copy around the estimator as it was fitted, with the rounds that it kept."""
        return type(self)(unfitted_copy(getattr(self, "estimator_", self.estimator)))

    def _codes(self, labels: Any) -> Array:
        if len(unknown := np.setdiff1d(labels, self.classes_)):
            raise ValueError(f"eval_set holds labels that y lacks: {unknown[:5].tolist()}.")
        return np.searchsorted(self.classes_, np.ravel(labels))


def fitted_copy(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
) -> Any:
    """A copy of the estimator fitted on these rows; what needs no fitting, thawed.

    Weights reach the last step of a Pipeline, and groups whatever asks for them. XGBoost comes
    back inside `EncodedLabels` if it would refuse the labels.
    """
    if isinstance(estimator, list | tuple):
        return [fitted_copy(one, X, y, sample_weight, groups, **fit_params) for one in estimator]
    if not needs_fitting(estimator):
        return thawed(estimator)
    stops_anew = any(_own_name(name) in {"eval_set", "eval_X"} for name in fit_params)
    if is_of(_last(estimator)[1], "xgboost", "XGBClassifier") and not _are_codes(y):
        return EncodedLabels(estimator).fit(X, y, sample_weight, groups=groups, **fit_params)
    model = unfitted_copy(estimator, as_fitted=not stops_anew)
    prefix, last = _last(model)
    if is_of(last, "catboost", "CatBoost"):
        fit_params = _agreed_with(last, fit_params)
    if sample_weight is not None:
        routed = get_config()["enable_metadata_routing"]
        fit_params["sample_weight" if routed else f"{prefix}sample_weight"] = sample_weight
    if groups is not None and "Group" in type(getattr(model, "cv", None)).__name__:
        fit_params["groups"] = groups
    elif groups is not None and has_fit_parameter(last, "groups"):
        fit_params[f"{prefix}groups"] = groups
    try_as_pandas(lambda rows: model.fit(rows, y, **fit_params), X)
    return model


def takes_weights(estimator: Any) -> bool:
    """Whether `fitted_copy` can hand the estimator a `sample_weight`."""
    return bool(has_fit_parameter(_last(estimator)[1], "sample_weight"))


def params_for_rows(fit_params: dict[str, Any], rows: Array, total: int) -> dict[str, Any]:
    """The parameters for a fit on some rows: those with a value per row are cut down to them."""

    def has_one_per_row(name: str, value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        return shape[:1] == (total,) and not name.endswith(("_val", "feature", "features", "name"))

    return {
        name: take_rows(value, rows) if has_one_per_row(name, value) else value
        for name, value in fit_params.items()
    }


def without_stopping(fit_params: dict[str, Any]) -> dict[str, Any]:
    """The parameters for the copy of a fitted booster, whose rounds are settled already."""
    stopping = {"callbacks", "early_stopping_rounds", "use_best_model"}
    if not any(_own_name(name).startswith("eval_") for name in fit_params):
        return fit_params
    return {
        name: value
        for name, value in fit_params.items()
        if "eval_" not in _own_name(name) and _own_name(name) not in stopping
    }


def _last(estimator: Any) -> tuple[str, Any]:
    """What is fitted to the labels inside Pipelines and searches, and its parameters' prefix."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        prefix, last = _last(step)
        return f"{name}__{prefix}", last
    if is_of(estimator, "sklearn.model_selection._search", "BaseSearchCV"):
        return _last(estimator.estimator)
    return "", estimator


def _agreed_with(catboost: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
    """CatBoost refuses a `fit` that says in other words what its parameters say already."""
    own = catboost.get_params()
    for name, value in fit_params.items():
        if _own_name(name).endswith("_features") and _own_name(name) in own:
            catboost.set_params(**{_own_name(name): value})
    logging = {"verbose", "silent"} if "logging_level" in own else set()
    return {name: value for name, value in fit_params.items() if _own_name(name) not in logging}


def _are_codes(y: Any) -> bool:
    labels = np.unique(np.asarray(y))
    return labels.dtype.kind in "iuf" and np.array_equal(labels, np.arange(len(labels)))


def _own_name(parameter: str) -> str:
    return parameter.rpartition("__")[2]
