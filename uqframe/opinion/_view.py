"""Which form of the rows the advisers get."""

import copy
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from uqframe._refit import EncodedLabels, parts_of
from uqframe.interfaces import Ensemble
from uqframe.storage import Versioned
from uqframe.tables import as_rows, try_as_pandas


@dataclass(frozen=True, eq=False)
class View(Versioned):
    """The rows as the model's trees see them, or as they are before a step that knows the labels.

    A target encoder or a selector of features would tell the advisers the labels of the very rows
    that they are then tested on.
    """

    steps: tuple[Any, ...] | None  # None for all of the model's

    @classmethod
    def of(cls, model: Any, *, has_seen_rows: bool) -> Self:
        steps = _steps(model)[:-1]
        taught = [at for at, step in enumerate(steps) if _learns_from_labels(step)]
        if not (taught and has_seen_rows):
            return cls(None)
        return cls(copy.deepcopy(tuple(steps[: taught[0]])))

    def rows(self, ensemble: Ensemble, X: Any) -> Any:
        if self.steps is None:
            return as_rows(ensemble.features(X))
        for step in self.steps:
            X = try_as_pandas(step.transform, copy.deepcopy(X))  # it may work in place
        return as_rows(X)


def last_step(model: Any) -> Any:
    """What makes the predictions, if only transformers that never saw a label stand before it."""
    *earlier, last = _steps(model)
    return None if any(map(_learns_from_labels, earlier)) else last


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


def _learns_from_labels(step: Any) -> bool:
    """Another library's transformer often does not say, so it is taken to."""
    return any(
        not isinstance(part, BaseEstimator)
        or not type(part).__module__.startswith("sklearn.")
        or get_tags(part).target_tags.required
        for part in parts_of(step)
    )
