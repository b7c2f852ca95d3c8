"""Classifiers of which only the output can be read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import uqframe as uq
from uqframe_plugins._shared.checks import Columns, is_instance, require_fitted
from uqframe_plugins._shared.foreign import Snapshot, inherits, several_outputs
from uqframe_plugins._shared.inputs import check_columns, count_rows, fitted_columns
from uqframe_plugins._shared.walk import Array


@dataclass(frozen=True)
class ClassifierAdapter(uq.EnsembleAdapter):
    """Any other classifier with predict_proba: its own probabilities, and no members."""

    fallback = True

    def accepts(self, model: Any) -> bool:
        return hasattr(model, "predict_proba")

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        return bind_opaque(model)


def bind_opaque(model: Any) -> uq.Ensemble:
    name = type(model).__name__
    classes = getattr(model, "classes_", None)
    if classes is None or not np.iterable(classes):
        if is_instance(model, "sklearn.base", "BaseEstimator"):
            require_fitted(model)
        raise uq.UnsupportedModelError(
            f"This {name} has no `classes_`, so it is not a fitted classifier. Fit it, or set "
            "`classes_` to the labels of the columns of predict_proba."
        )
    if any(np.ndim(label) for label in classes) or getattr(model, "multilabel_", False):
        raise several_outputs(model)
    return Opaque(np.array(classes), fitted_columns(model), Snapshot.of(model), _why(model))


@dataclass(frozen=True, eq=False)
class Opaque(uq.Ensemble):
    """One member: the model's probabilities, or its vote if it has none."""

    classes: Array
    columns: Columns | None
    snapshot: Snapshot
    notes: tuple[str, ...]
    point_only = True

    def members(self, X: Any) -> uq.Members:
        check_columns(self.columns, X)
        model = self.snapshot.model
        name = type(model).__name__
        prediction = None
        if hasattr(model, "predict"):
            predicted = self.snapshot.call("predict", X)
            if np.prod(np.shape(predicted)) != count_rows(X):
                raise several_outputs(model)
            prediction = np.ravel(predicted)
        if hasattr(model, "predict_proba"):
            proba = np.asarray(self.snapshot.call("predict_proba", X))
        else:
            proba = np.equal.outer(np.asarray(prediction), self.classes)
        try:
            return uq.Members(np.expand_dims(proba, 1), prediction=prediction, classes=self.classes)
        except ValueError as error:
            raise uq.UnsupportedModelError(
                f"{name}.predict_proba does not give one probability per class: {error}"
            ) from None


def _why(model: Any) -> tuple[str, ...]:
    """Why a model that looks like an ensemble is not read as one."""
    name = type(model).__name__
    if is_instance(model, "sklearn.ensemble", "AdaBoostClassifier"):
        return ("AdaBoost's probabilities are not an average of its learners: it has no members.",)
    owners = [cls for cls in type(model).__mro__ if "predict_proba" in vars(cls)]
    if len(owners) > 1 and not inherits(model, "predict_proba", "sklearn"):
        return (f"{name} overrides predict_proba, so it is not read as a {owners[1].__name__}.",)
    return ()
