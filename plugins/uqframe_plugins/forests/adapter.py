"""One member per tree, each giving the smoothed class frequencies of the row's leaf."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import Schema
from uqframe_plugins._shared.arrays import Array, frozen
from uqframe_plugins._shared.foreign import inherits, several_outputs
from uqframe_plugins._shared.forwarding import with_own_rule
from uqframe_plugins._shared.libraries import (
    is_instance,
    renamed_schema,
    require_fitted,
    required_schema,
)
from uqframe_plugins._trees import sklearn_trees
from uqframe_plugins._trees.flat import FlatTrees


@dataclass(frozen=True)
class ForestAdapter(uq.EnsembleAdapter, Versioned):
    """RandomForest, ExtraTrees and DecisionTree classifiers: one member per tree.

    Parameters
    ----------
    smoothing : float, optional
        The count added to each class in every leaf; by default 2 / classes. With 0, fully grown
        trees have no aleatoric uncertainty.
    """

    smoothing: float | None = None

    def __post_init__(self) -> None:
        alpha = self.smoothing
        if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < math.inf):
            raise ValueError(f"smoothing must be a finite number of at least 0; got {alpha!r}.")

    def accepts(self, model: Any) -> bool:
        is_ours = is_instance(model, "sklearn.tree", "DecisionTreeClassifier") or is_instance(
            model, "sklearn.ensemble", "RandomForestClassifier", "ExtraTreesClassifier"
        )
        # A subclass with probabilities of its own is no longer the mean of its trees.
        return is_ours and inherits(model, "predict_proba", "sklearn")

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        if model.n_outputs_ > 1:
            raise several_outputs(model)
        estimators = getattr(model, "estimators_", [model])
        classes = np.array(model.classes_)
        forest = Forest(
            classes=classes,
            schema=required_schema(model, usual_kind="number"),
            trees=sklearn_trees.flatten(estimators),
            frequencies=np.concatenate([tree.tree_.value[:, 0, :] for tree in estimators]),
            sizes=np.concatenate([_node_sizes(tree.tree_, model) for tree in estimators]),
            smoothing=float(2 / len(classes) if self.smoothing is None else self.smoothing),
        )
        return with_own_rule(forest, model, "sklearn")


@dataclass(frozen=True, eq=False)
class Forest(uq.Ensemble, Versioned):
    """Plain arrays, so that a saved one does not depend on scikit-learn's version."""

    classes: Array
    schema: Schema = field()
    trees: FlatTrees
    frequencies: Array  # (nodes, classes)
    sizes: Array  # (nodes,)
    smoothing: float

    def members(self, X: Any) -> uq.Members:
        from uqframe_plugins.forests import lookup

        leaves = sklearn_trees.find_leaves(self.trees, self.schema, X)
        trees, rows = leaves.shape
        proba = np.empty((rows, trees, len(self.classes)))
        point = np.empty((rows, len(self.classes)))
        lookup.read_leaves(
            leaves, frozen(self.frequencies), frozen(self.sizes), self.smoothing, proba, point
        )
        return uq.Members(proba, point=point, classes=self.classes)

    def leaves(self, X: Any) -> Array:
        return self.trees.local(sklearn_trees.find_leaves(self.trees, self.schema, X))

    def parents(self) -> list[Array]:
        return self.trees.parents()

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return renamed_schema(state)


def _node_sizes(tree: Any, model: Any) -> Array:
    """How many training rows each node holds, counting a row as often as it was drawn.

    Sample and class weights are rescaled to average 1, or their unit would decide how much the
    smoothing counts.
    """
    weights: Array = tree.weighted_n_node_samples
    if getattr(model, "bootstrap", False):
        rows = model._n_samples_bootstrap  # noqa: SLF001
    elif hasattr(model, "tree_") and model.class_weight is None and (weights % 1 == 0).all():
        # A lone tree's whole weights are repeats: that is how bagging hands it a sample.
        counts = np.rint(tree.value[:, 0, :] * weights[:, np.newaxis]).astype(np.int64)
        factor = np.gcd.reduce(counts, axis=None)
        rows = max(weights[0] / factor, tree.n_node_samples[0])
    else:
        rows = tree.n_node_samples[0]
    return weights if math.isclose(weights[0], rows) else weights * (rows / weights[0])
