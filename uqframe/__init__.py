"""How sure is my tree ensemble about this row, and why not?"""

import importlib
from typing import TYPE_CHECKING, Any

from uqframe._catalog import Entry
from uqframe._probability import shannon_entropy
from uqframe.agents import BayesianAgent, LeviAgent, ProbabilisticAgent
from uqframe.api import compose, quantify
from uqframe.beliefs import Belief, Distribution, Mixture
from uqframe.credal import CredalSet
from uqframe.decorator import measure
from uqframe.errors import (
    PluginError,
    PluginWarning,
    UncertaintyWarning,
    UnknownNameError,
    UnsupportedModelError,
)
from uqframe.hooks import hookimpl
from uqframe.interfaces import Agent, Context, Decomposition, Ensemble, EnsembleAdapter, Measure
from uqframe.members import Members
from uqframe.quantifier import Quantifier
from uqframe.registry import Registry

if TYPE_CHECKING:
    from uqframe.decisions import (
        NoveltyDetector,
        SelectiveClassifier,
        plot_credal_set,
        rejection_scorer,
        score_sets,
    )
    from uqframe.evaluation import Comparison, RejectionCurve, compare, rejection_curve

__all__ = [
    "Agent",
    "BayesianAgent",
    "Belief",
    "Comparison",
    "Context",
    "CredalSet",
    "Decomposition",
    "Distribution",
    "Ensemble",
    "EnsembleAdapter",
    "Entry",
    "LeviAgent",
    "Measure",
    "Members",
    "Mixture",
    "NoveltyDetector",
    "PluginError",
    "PluginWarning",
    "ProbabilisticAgent",
    "Quantifier",
    "Registry",
    "RejectionCurve",
    "SelectiveClassifier",
    "UncertaintyWarning",
    "UnknownNameError",
    "UnsupportedModelError",
    "compare",
    "compose",
    "hookimpl",
    "measure",
    "plot_credal_set",
    "quantify",
    "rejection_curve",
    "rejection_scorer",
    "score_sets",
    "shannon_entropy",
]

_EVALUATION = {"Comparison", "RejectionCurve", "compare", "rejection_curve"}


def __getattr__(name: str) -> Any:
    """Load at first use the parts that need pandas, scikit-learn or matplotlib."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    package = "evaluation" if name in _EVALUATION else "decisions"
    return getattr(importlib.import_module(f"{__name__}.{package}"), name)


def __dir__() -> list[str]:
    return __all__
