"""Wrappers whose probabilities are those of the one model inside."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import uqframe as uq
from uqframe.storage import Versioned
from uqframe_plugins._shared.foreign import keeps_its_output
from uqframe_plugins._shared.forwarding import OwnRule, with_own_rule
from uqframe_plugins._shared.libraries import require_fitted
from uqframe_plugins.wrappers.family import WrapperAdapter


@dataclass(frozen=True)
class SearchAdapter(WrapperAdapter):
    """GridSearchCV and the other searches: the members of the best estimator."""

    family = ("sklearn.model_selection._search", "BaseSearchCV")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise uq.UnsupportedModelError(
                f"This {type(model).__name__} kept no fitted model. Search with refit=True, or "
                "fit a model with its best_params_."
            )
        return context.bind(model.best_estimator_)


@dataclass(frozen=True)
class FrozenAdapter(WrapperAdapter):
    """FrozenEstimator: the members of the model inside."""

    family = ("sklearn.frozen", "FrozenEstimator")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        return context.bind(model.estimator)


@dataclass(frozen=True)
class ThresholdAdapter(WrapperAdapter):
    """Tuned and fixed thresholds: the members of the model inside, and the threshold's labels."""

    family = ("sklearn.model_selection", "TunedThresholdClassifierCV", "FixedThresholdClassifier")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        if not hasattr(model, "threshold"):  # a fixed one works unfitted, around a fitted model
            require_fitted(model)
        return OwnRule(context.bind(getattr(model, "estimator_", model.estimator)), model)


@dataclass(frozen=True)
class GateAdapter(uq.EnsembleAdapter, Versioned):
    """SelectiveClassifier: the members of its estimator."""

    def accepts(self, model: Any) -> bool:
        # The first test spares other models the import of the gate.
        is_gate = hasattr(model, "decide") and isinstance(model, uq.SelectiveClassifier)
        return is_gate and keeps_its_output(model, "uqframe")

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        ensemble: uq.Ensemble = model.quantifier_.ensemble
        with suppress(uq.UnsupportedModelError):  # the gate may have an adapter that we lack
            if not (afresh := context.bind(model.estimator_)).point_only:
                ensemble = afresh
        return with_own_rule(ensemble, model, "uqframe")
