"""Models of which only the output can be read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import Schema, count_rows
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot, inherits, several_outputs
from uqframe_plugins._shared.libraries import (
    is_instance,
    is_regressor,
    renamed_schema,
    require_fitted,
)
from uqframe_plugins.wrappers.own import own_answer
from uqframe_plugins.wrappers.schemas import model_schema

_NO_AVERAGE = {
    "AdaBoostClassifier": "AdaBoost's probabilities are not an average of its learners",
    "AdaBoostRegressor": "AdaBoost's prediction is a median, not an average of its learners",
    "StackingClassifier": "A stack's final model does not average the others",
    "StackingRegressor": "A stack's final model does not average the others",
}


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
        return bind_opaque(model)


def bind_opaque(model: Any, *reasons: str) -> uq.Ensemble:
    """The `reasons` say why a model that looks like an ensemble is not read as one."""
    notes = reasons or _why(model)
    if is_regressor(model):
        _require_one_number(model)
        return OpaqueRegressor(None, model_schema(model), Snapshot.of(model), notes)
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
    return Opaque(np.array(classes), model_schema(model), Snapshot.of(model), notes)


@dataclass(frozen=True, eq=False)
class _Whole(uq.Ensemble, Versioned):
    """A model that is called as a whole."""

    classes: Any
    schema: Schema | None = field()
    snapshot: Snapshot
    notes: tuple[str, ...] = field()
    as_given: bool = False
    point_only = True

    def own_output(self, X: Any) -> Array:
        method = "predict" if self.classes is None else "predict_proba"
        with self.snapshot.opened() as model:
            return own_answer(
                lambda rows: getattr(model, method)(rows), X, self.schema, self.classes
            )

    def slower_route(self) -> Self:
        return replace(self, as_given=True)

    def _call(self, method: str, X: Any) -> Array:
        return np.asarray(self.snapshot.call(method, X, self.schema, self.as_given))

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return renamed_schema(state)


class Opaque(_Whole):
    """One member: the model's probabilities, or its vote if it has none."""

    def members(self, X: Any) -> uq.Members:
        X = self.schema.rows(X) if self.schema else X
        model = self.snapshot.model
        name = type(model).__name__
        prediction = None
        if hasattr(model, "predict"):
            predicted = self._call("predict", X)
            if np.prod(np.shape(predicted)) != count_rows(X):
                raise several_outputs(model)
            prediction = np.ravel(predicted)
        if hasattr(model, "predict_proba"):
            proba = self._call("predict_proba", X)
        else:
            proba = np.equal.outer(np.asarray(prediction), self.classes)
        try:
            return uq.Members(np.expand_dims(proba, 1), prediction=prediction, classes=self.classes)
        except ValueError as error:
            raise uq.UnsupportedModelError(
                f"{name}.predict_proba does not give one probability per class: {error}"
            ) from None


class OpaqueRegressor(_Whole):
    """One member: the model's number, with no word on its noise."""

    def members(self, X: Any) -> uq.NumericMembers:
        X = self.schema.rows(X) if self.schema else X
        numbers = self._call("predict", X)
        if numbers.size != count_rows(X):
            raise several_outputs(self.snapshot.model)
        if numbers.dtype.kind not in "iuf":
            raise uq.UnsupportedModelError(
                f"This {type(self.snapshot.model).__name__} predicts {numbers.ravel()[0]!r}, which "
                "is not a number. A classifier needs predict_proba and `classes_`."
            )
        return uq.NumericMembers(numbers.reshape(-1, 1))


def _require_one_number(model: Any) -> None:
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        require_fitted(model)
    if hasattr(model, "predict_survival_function"):
        raise uq.UnsupportedModelError(
            f"This {type(model).__name__} is a survival model, whose risk scores have no variance "
            "to measure. uqframe takes classifiers and regressors."
        )
    targets = max(getattr(model, "n_outputs_", 1), np.size(getattr(model, "intercept_", 0)))
    if is_instance(model, "sklearn.multioutput", "MultiOutputRegressor", "RegressorChain"):
        targets = len(model.estimators_)
    if targets > 1:
        raise several_outputs(model)


def _why(model: Any) -> tuple[str, ...]:
    for family, reason in _NO_AVERAGE.items():
        if is_instance(model, "sklearn.ensemble", family):
            return (f"{reason}: it has no members.",)
    name, method = type(model).__name__, "predict" if is_regressor(model) else "predict_proba"
    owners = [cls for cls in type(model).__mro__ if method in vars(cls)]
    if len(owners) > 1 and not inherits(model, method, "sklearn"):
        return (f"{name} overrides {method}, so it is not read as a {owners[1].__name__}.",)
    return ()
