"""A tree's members are the leaves that a row reaches; a forest's are its trees."""

from dataclasses import dataclass
from typing import Any

import uqframe as uq
from uqframe.storage import Versioned
from uqframe_plugins._shared.foreign import keeps_its_output
from uqframe_plugins._shared.forwarding import with_own_rule
from uqframe_plugins._shared.libraries import is_instance, require_fitted

_LIBRARY = "uqframe_plugins"
_PACKAGE = f"{_LIBRARY}.imprecise"


@dataclass(frozen=True)
class ImpreciseAdapter(uq.EnsembleAdapter, Versioned):
    """Imprecise trees (one member per leaf reached) and forests (one member per tree)."""

    def accepts(self, model: Any) -> bool:
        is_ours = is_instance(
            model, f"{_PACKAGE}.tree", "ImpreciseTreeClassifier", "ImpreciseTreeRegressor"
        ) or is_instance(model, f"{_PACKAGE}.forest", "ImpreciseForestClassifier")
        return is_ours and keeps_its_output(model, _LIBRARY)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        from uqframe_plugins.imprecise._base import ImpreciseEnsemble

        require_fitted(model)
        return with_own_rule(ImpreciseEnsemble(model), model, _LIBRARY)
