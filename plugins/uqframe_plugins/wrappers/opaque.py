"""Models of which only the output can be read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import (
    Schema,
    count_rows,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot, inherits, several_outputs
from uqframe_plugins._shared.libraries import (
    is_instance,
    is_regressor,
    renamed_schema,
    require_fitted,
)
from uqframe_plugins.wrappers.schemas import model_schema


@dataclass(frozen=True)
class ClassifierAdapter(uq.EnsembleAdapter, Versioned):
    """Any other classifier with predict_proba: its own probabilities, and no members."""

    fallback = True

    def accepts(self, model: Any) -> bool:
        return hasattr(model, "predict_proba") and not is_regressor(model)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        return bind_opaque(model)


@dataclass(frozen=True)
class RegressorAdapter(uq.EnsembleAdapter, Versioned):
    """Any other regressor with predict: its own numbers, and no members."""

    fallback = True

    def accepts(self, model: Any) -> bool:
        return is_regressor(model)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        return bind_opaque_regressor(model)


def bind_opaque_regressor(model: Any) -> uq.Ensemble:
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        require_fitted(model)
    return OpaqueRegressor(model_schema(model), Snapshot.of(model), ())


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
    return Opaque(np.array(classes), model_schema(model), Snapshot.of(model), _why(model))


@dataclass(frozen=True, eq=False)
class Opaque(uq.Ensemble, Versioned):
    """One member: the model's probabilities, or its vote if it has none."""

    classes: Array
    schema: Schema | None = field()
    snapshot: Snapshot
    notes: tuple[str, ...]
    point_only = True

    def members(self, X: Any) -> uq.Members:
        X = self.schema.rows(X) if self.schema else X
        model = self.snapshot.model
        name = type(model).__name__
        prediction = None
        if hasattr(model, "predict"):
            predicted = self.snapshot.call("predict", X, self.schema)
            if np.prod(np.shape(predicted)) != count_rows(X):
                raise several_outputs(model)
            prediction = np.ravel(predicted)
        if hasattr(model, "predict_proba"):
            proba = np.asarray(self.snapshot.call("predict_proba", X, self.schema))
        else:
            proba = np.equal.outer(np.asarray(prediction), self.classes)
        try:
            return uq.Members(np.expand_dims(proba, 1), prediction=prediction, classes=self.classes)
        except ValueError as error:
            raise uq.UnsupportedModelError(
                f"{name}.predict_proba does not give one probability per class: {error}"
            ) from None

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return renamed_schema(state)


@dataclass(frozen=True, eq=False)
class OpaqueRegressor(uq.Ensemble, Versioned):
    """One member: the model's number, with no word on its noise."""

    schema: Schema | None = field()
    snapshot: Snapshot
    notes: tuple[str, ...]
    classes = None
    point_only = True

    def members(self, X: Any) -> uq.NumericMembers:
        X = self.schema.rows(X) if self.schema else X
        numbers = self.snapshot.call("predict", X, self.schema)
        if np.size(numbers) != count_rows(X):
            raise several_outputs(self.snapshot.model)
        return uq.NumericMembers(np.reshape(numbers, (-1, 1)))


def _why(model: Any) -> tuple[str, ...]:
    """Why a model that looks like an ensemble is not read as one."""
    name = type(model).__name__
    if is_instance(model, "sklearn.ensemble", "AdaBoostClassifier"):
        return ("AdaBoost's probabilities are not an average of its learners: it has no members.",)
    owners = [cls for cls in type(model).__mro__ if "predict_proba" in vars(cls)]
    if len(owners) > 1 and not inherits(model, "predict_proba", "sklearn"):
        return (f"{name} overrides predict_proba, so it is not read as a {owners[1].__name__}.",)
    return ()
