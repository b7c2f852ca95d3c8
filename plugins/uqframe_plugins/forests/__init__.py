"""scikit-learn's random forests, extra trees and single decision trees."""

from collections.abc import Callable
from typing import Any

import uqframe as uq
from uqframe_plugins.forests.adapters import ForestAdapter


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {"forest": ForestAdapter()}


@uq.hookimpl
def uqframe_models() -> dict[str, Callable[[int], Any]]:
    return {"rf": random_forest, "extra-trees": extra_trees}


def random_forest(seed: int) -> Any:
    """scikit-learn's RandomForestClassifier with its defaults."""
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(random_state=seed)


def extra_trees(seed: int) -> Any:
    """scikit-learn's ExtraTreesClassifier with its defaults."""
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(random_state=seed)


STORED = {
    "Forest": "ensembles:Forest",
    "ForestAdapter": "adapters:ForestAdapter",
    "NumericForest": "ensembles:NumericForest",
}
