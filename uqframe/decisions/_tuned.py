"""The probability at which a model of two classes changes its label, where that was tuned."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from uqframe.quantifier import Quantifier
from uqframe.tables import take_rows

_MOST_ROWS = 10_000


def tuned_threshold(model: Any, quantifier: Quantifier, X: Any) -> float | None:
    """The second class's probability from which it is predicted, unless that is just a half."""
    tuner = _tuner_in(model)
    if tuner is None or len(quantifier.classes) != 2:
        return None
    threshold = _stated(tuner, quantifier.classes[0])
    if threshold is None:
        threshold = _observed(quantifier, take_rows(X, slice(_MOST_ROWS)))
    return threshold if 0 < threshold < 1 and threshold != 0.5 else None


def _tuner_in(model: Any) -> Any:
    """Look through the wrappers whose label is that of the one model inside."""
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return model
    if isinstance(model, FrozenEstimator):
        return _tuner_in(model.estimator)
    if isinstance(model, Pipeline):
        return _tuner_in(model[-1])
    if hasattr(model, "best_estimator_"):
        return _tuner_in(model.best_estimator_)
    if hasattr(model, "get_probability_threshold"):  # CatBoost
        return model
    return _tuner_in(model.estimator_) if hasattr(model, "advisers") else None  # a second opinion


def _stated(tuner: Any, first_class: Any) -> float | None:
    """None where the threshold is on another scale than the probabilities."""
    if not isinstance(tuner, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return float(tuner.get_probability_threshold())
    if isinstance(tuner, FixedThresholdClassifier):
        threshold, positive = tuner.threshold, tuner.pos_label
    else:
        scorer = tuner._curve_scorer  # noqa: SLF001
        threshold, positive = tuner.best_threshold_, scorer._get_pos_label()  # noqa: SLF001
    if threshold == "auto":
        return 0.5
    if tuner.response_method == "decision_function":
        return None
    return float(1 - threshold if positive == first_class else threshold)


def _observed(quantifier: Quantifier, X: Any) -> float:
    """Halfway between the rows on either side of the change."""
    ensemble = quantifier.ensemble
    blocks = list(quantifier.map(lambda members: (members.point, members.prediction), X))
    proba, labels = map(np.concatenate, zip(*blocks, strict=True))
    second = (ensemble.plain_output(X) if ensemble.out_of_sample else proba)[:, 1]
    chosen = labels == quantifier.classes[1]
    return float(second[~chosen].max(initial=0) + second[chosen].min(initial=1)) / 2
