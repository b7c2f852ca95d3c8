"""Decision trees whose splits are bands of thresholds, after Nalenz and Augustin (2019)."""

from collections.abc import Callable
from typing import Any

import lazy_loader

import uqframe as uq
from uqframe_plugins.imprecise._adapter import ImpreciseAdapter

# The estimators, and with them scikit-learn, are imported at first use.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)  # pluggy needs the true dir()

STORED = {
    "ImpreciseAdapter": "_adapter:ImpreciseAdapter",
    "ImpreciseEnsemble": "_base:ImpreciseEnsemble",
}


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
