"""Which form of the rows the advisers get."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.pipeline import Pipeline

from uqframe._refit import EncodedLabels, unfitted_copy
from uqframe.interfaces import Ensemble
from uqframe.storage import Versioned
from uqframe.tables import as_rows, try_as_pandas


@dataclass(frozen=True, eq=False)
class AdviserView(Versioned):
    """The rows as the model's trees see them, or as they are before a step that knows the labels.

    A target encoder or a selector of features would tell the advisers the labels of the very rows
    that they are then tested on.
    """

    steps: tuple[Any, ...] | None  # None for all of the model's

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        """For a model that was trained on `X`. A step knows the labels if it cannot do without."""
        steps = _steps(model)[:-1]
        for at, step in enumerate(steps):
            try:
                with warnings.catch_warnings(action="ignore"):
                    X = try_as_pandas(_without_labels(step), copy.deepcopy(X))
            except Exception:  # libraries complain of a missing y in every way
                return cls(copy.deepcopy(tuple(steps[:at])))
        return cls(None)

    def rows(self, ensemble: Ensemble, X: Any) -> Any:
        if self.steps is None:
            return as_rows(ensemble.features(X))
        for step in self.steps:
            X = try_as_pandas(step.transform, copy.deepcopy(X))  # it may work in place
        return as_rows(X)


def last_step(model: Any) -> Any:
    """What makes the predictions, behind any transformers."""
    return _steps(model)[-1]


def _steps(model: Any) -> list[Any]:
    """The transformers that act when the model predicts, and then what they feed."""
    if isinstance(model, EncodedLabels):
        return _steps(model.estimator_)
    if isinstance(model, Pipeline):
        steps = (step for _, step in model.steps if not isinstance(step, str | None))
        return [one for step in steps if not hasattr(step, "fit_resample") for one in _steps(step)]
    # Searches, frozen models and thresholds are read as the Pipeline inside them.
    state = getattr(model, "__dict__", {})
    if "best_estimator_" in state:
        return _steps(model.best_estimator_)
    inner = state.get("estimator_", state.get("estimator"))
    if type(model).__name__.endswith(
        ("FrozenEstimator", "ThresholdClassifier", "ThresholdClassifierCV")
    ):
        return [*_steps(inner)[:-1], model]
    return [model]


def _without_labels(step: Any) -> Callable[[Any], Any]:
    return lambda X: unfitted_copy(step).fit(X, None).transform(X)
