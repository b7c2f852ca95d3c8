"""Decision trees whose splits are bands of thresholds, after Nalenz and Augustin (2019)."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import uqframe as uq
from uqframe_plugins.imprecise.adapter import ImpreciseAdapter

if TYPE_CHECKING:
    from uqframe_plugins.imprecise.forest import ImpreciseForestClassifier
    from uqframe_plugins.imprecise.tree import ImpreciseTreeClassifier, ImpreciseTreeRegressor

__all__ = ["ImpreciseForestClassifier", "ImpreciseTreeClassifier", "ImpreciseTreeRegressor"]


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {"imprecise": ImpreciseAdapter()}


@uq.hookimpl
def uqframe_models() -> dict[str, Callable[[int], Any]]:
    return {"imprecise-tree": _tree, "imprecise-forest": _forest}


def _tree(seed: int) -> Any:
    """One decision tree with imprecise splitting rules."""
    from uqframe_plugins.imprecise.tree import ImpreciseTreeClassifier

    return ImpreciseTreeClassifier()


def _forest(seed: int) -> Any:
    """A random forest of trees with imprecise splitting rules."""
    from uqframe_plugins.imprecise.forest import ImpreciseForestClassifier

    return ImpreciseForestClassifier(random_state=seed)


def __getattr__(name: str) -> Any:
    """Load the estimators, and with them scikit-learn, at first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "forest" if name == "ImpreciseForestClassifier" else "tree"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
