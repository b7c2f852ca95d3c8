"""CatBoost's classifiers. The library finds the leaves, so every kind of feature works."""

import copy
import json
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import catboost
import numpy as np
from scipy.sparse import csr_matrix

import uqframe as uq
from uqframe.tables import (
    Schema,
    is_frame,
    is_sparse,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import several_outputs
from uqframe_plugins._shared.libraries import (
    named_schema,
)
from uqframe_plugins.boosting.booster import (
    LeafTable,
    Link,
    Reading,
    TreeBooster,
    no_trees,
    not_a_classifier,
)

_LINKS = {
    "Logloss": Link("sigmoid"),
    "CrossEntropy": Link("sigmoid"),
    "Focal": Link("sigmoid"),
    "MultiClass": Link("softmax"),
    "MultiClassOneVsAll": Link("sigmoid"),
}


@dataclass(frozen=True, eq=False)
class CatBoost(TreeBooster):
    model: Any  # a copy; it pickles in CatBoost's model format
    symmetric: bool
    has_threshold: bool  # other than 0.5, from set_probability_threshold

    def rows(self, X: Any) -> Any:
        X = self.schema.conform(X)
        if is_sparse(X):
            return csr_matrix(X, copy=True)
        if is_frame(X):
            return X
        # CatBoost locks the array that it is given, for as long as it reads it.
        return np.array(X, dtype=object if isinstance(X, list | tuple) else None)

    def slots(self, rows: Any) -> Array:
        return self.table.slots(self.model.calc_leaf_indexes(self._pool(rows), thread_count=1))

    def own_proba(self, rows: Any) -> Array:
        return self._predict(rows, "Probability")

    def own_labels(self, rows: Any) -> Array:
        return self._predict(rows, "Class").ravel()

    def labels(self, point: Array, rows: Any) -> Array:
        return self.own_labels(rows) if self.has_threshold else super().labels(point, rows)

    def leaves(self, rows: Any) -> Array:
        nodes: Array = self._node_of_slot[self.slots(rows).T]
        return nodes

    def parents(self) -> list[Array]:
        return [parents.copy() for parents, _ in self._shapes]

    @cached_property
    def _node_of_slot(self) -> Array:
        return np.concatenate([nodes for _, nodes in self._shapes])

    @cached_property
    def _shapes(self) -> list[tuple[Array, Array]]:
        """For each tree, every node's parent, and the node of each of CatBoost's leaves."""
        if self.symmetric:
            sizes = np.diff(self.table.starts).tolist()
            shapes = {size: _symmetric_shape(size) for size in set(sizes)}
            return [shapes[size] for size in sizes]
        return [_unfolded(tree)[:2] for tree in _exported(self.model)["trees"]]

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return super()._migrate(state, version) | {"schema": _schema(state["model"])}

    def _predict(self, rows: Any, kind: str) -> Array:
        predict = catboost.CatBoost.predict  # and not a subclass's
        return np.asarray(predict(self.model, self._pool(rows), kind, thread_count=1))

    def _pool(self, rows: Any) -> Any:
        try:
            return catboost.Pool(
                rows,
                cat_features=self.model.get_cat_feature_indices() or None,
                text_features=self.model.get_text_feature_indices() or None,
                embedding_features=self.model.get_embedding_feature_indices() or None,
                thread_count=1,
            )
        except catboost.CatBoostError as error:
            raise ValueError(
                f"CatBoost cannot read these rows. Give each column the type that it had in "
                f"training, with no NaN in a categorical one. CatBoost says: {error}"
            ) from None


def read(model: Any, with_row_weights: bool) -> Reading:
    if not model.is_fitted():
        raise no_trees(model)
    try:
        settings = model.get_all_params()
    except catboost.CatBoostError:
        raise uq.UnsupportedModelError(
            "This CatBoost model does not record its loss, as happens after sum_models. Pass the "
            "models that it was made of, as a list."
        ) from None
    loss = str(settings.get("loss_function")).partition(":")[0]
    if loss in {"MultiLogloss", "MultiCrossEntropy"}:
        raise several_outputs(model)
    if loss not in _LINKS or isinstance(model, catboost.CatBoostRegressor):
        raise not_a_classifier(model, loss)
    scale, bias = model.get_scale_and_bias()
    sizes = model.get_tree_leaf_counts()
    values = scale * model.get_leaf_values().reshape(int(sizes.sum()), -1)
    trees = np.arange(len(sizes))
    booster = CatBoost(
        classes=np.array(model.classes_) if len(model.classes_) else np.arange(2),
        link=_LINKS[loss],
        rounds=len(sizes),
        intercept=np.zeros(values.shape[1]) + bias,
        table=LeafTable.of(np.split(values, np.cumsum(sizes)[:-1]), trees, np.zeros_like(trees)),
        model=copy.deepcopy(model),
        schema=_schema(model),
        symmetric=settings.get("grow_policy", "SymmetricTree") == "SymmetricTree",
        has_threshold=float(model.get_metadata().get("binclass_probability_threshold", 0.5)) != 0.5,
    )
    shrinkage = 1.0
    if settings.get("model_shrink_mode") == "Constant":
        shrinkage -= settings.get("model_shrink_rate", 0) * settings.get("learning_rate", 0)
    weights = _row_weights(booster) if with_row_weights else None
    return Reading(booster, row_weights=weights, shrinkage=shrinkage)


def _schema(model: Any) -> Schema:
    """CatBoost hashes a label's text, and knows no gaps in such a column."""
    labels = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
    kinds = dict.fromkeys(labels, "verbatim")
    kinds |= dict.fromkeys(model.get_embedding_feature_indices(), "other")
    return named_schema(model.feature_names_, kinds=kinds, usual_kind="number")


def _row_weights(booster: CatBoost) -> Array | None:
    try:
        if len(booster.intercept) == 1:
            return np.asarray(booster.model.get_leaf_weights())
        exported = _exported(booster.model)  # because that method fails on many classes
    except (AssertionError, uq.UnsupportedModelError):  # it kept none, or it has text features
        return None
    if booster.symmetric:
        return np.concatenate([tree["leaf_weights"] for tree in exported["oblivious_trees"]])
    return np.concatenate([_unfolded(tree)[2] for tree in exported["trees"]])


def _exported(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        try:
            model.save_model(str(path), format="json")
        except catboost.CatBoostError as error:
            raise uq.UnsupportedModelError(
                f"This needs the layout of the model's trees, which CatBoost cannot export for "
                f"it: {error}"
            ) from None
        return json.loads(path.read_bytes().decode(errors="replace"))


def _symmetric_shape(leaves: int) -> tuple[Array, Array]:
    """Nodes are numbered level by level. The lowest bit of a leaf's index is the root's split."""
    nodes = np.zeros(leaves, np.intp)
    for level in range(leaves.bit_length() - 1):
        nodes = 2 * nodes + 1 + (np.arange(leaves) >> level & 1)
    return (np.arange(2 * leaves - 1) - 1) // 2, nodes


def _unfolded(root: dict[str, Any]) -> tuple[Array, Array, Array]:
    """Parents, then the leaves' nodes and row weights in CatBoost's order.

    That order is depth first, but with a leaf before a sibling that splits further.
    """
    parents: list[int] = []
    nodes, weights = [], []
    pending = [(root, -1)]
    while pending:
        node, parent = pending.pop()
        if "left" in node:
            children = sorted((node["left"], node["right"]), key=lambda child: "left" in child)
            pending += [(child, len(parents)) for child in reversed(children)]
        else:
            nodes.append(len(parents))
            weights.append(node["weight"])
        parents.append(parent)
    return np.array(parents), np.array(nodes), np.array(weights, float)
