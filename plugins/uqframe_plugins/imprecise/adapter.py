"""A tree's members are the leaves that a row reaches; a forest's are its trees."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

import uqframe as uq
from uqframe_plugins._shared.checks import is_instance, require_fitted
from uqframe_plugins._shared.foreign import inherits
from uqframe_plugins._shared.forwarding import with_own_rule
from uqframe_plugins._shared.walk import Array

_LIBRARY = "uqframe_plugins"
_PACKAGE = f"{_LIBRARY}.imprecise"
_LEAF_NOTE = (
    "The members are the leaves that a row reaches in one tree. They disagree near a split, not "
    "far from the data, so epistemic uncertainty is no sign of novelty here."
)


@dataclass(frozen=True)
class ImpreciseAdapter(uq.EnsembleAdapter):
    """Imprecise trees (one member per leaf reached) and forests (one member per tree)."""

    def accepts(self, model: Any) -> bool:
        is_ours = _is_tree(model) or is_instance(
            model, f"{_PACKAGE}.forest", "ImpreciseForestClassifier"
        )
        # A subclass with probabilities of its own no longer follows from its members.
        return is_ours and inherits(model, "predict_proba", _LIBRARY)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        model._validate_params()
        # Fitting replaces a model's arrays and never writes to them, so a shallow copy is safe.
        return with_own_rule(ImpreciseEnsemble(copy.copy(model)), model, _LIBRARY)


class ImpreciseEnsemble(uq.Ensemble):
    """Holds the model itself, which pickles as plain arrays with a format version."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.classes = np.array(model.classes_)
        if _is_tree(model):
            self.max_members = model.get_n_leaves()
            self.notes = (_LEAF_NOTE,)

    def members(self, X: Any) -> uq.Members:
        proba, weights, point = self.model._members(self.model._schema.encode(X))
        return uq.Members(proba, weights, point=point, classes=self.classes)

    def leaves(self, X: Any) -> Array:
        values = self.model._schema.encode(X)
        return np.column_stack([tree.heaviest_nodes(values) for tree in self.model._trees])

    def parents(self) -> list[Array]:
        return [tree.parents() for tree in self.model._trees]

    def features(self, X: Any) -> Any:
        return self.model._schema.features(X)


def _is_tree(model: Any) -> bool:
    return is_instance(model, f"{_PACKAGE}.tree", "ImpreciseTreeClassifier")
