"""Ensembles that stand in front of one other, and labels that only the model itself can give."""

from collections.abc import Callable
from typing import Any

import numpy as np

import uqframe as uq
from uqframe_plugins._shared.foreign import Snapshot, inherits
from uqframe_plugins._shared.inputs import take_rows
from uqframe_plugins._shared.walk import Array

NORMALISED = (
    "The model scores each class against the rest, so its outputs do not sum to 1. They are "
    "divided by their sum here."
)
# Well above what float32 sums over thousands of trees can lose.
NEAR_TIE = 1e-4


class Forwarding(uq.Ensemble):
    """Offers all that `inner` offers, on the rows that `_rows` makes of the caller's."""

    def __init__(self, inner: uq.Ensemble) -> None:
        self.inner = inner
        self.classes = inner.classes
        self.notes = inner.notes
        self.point_only = inner.point_only
        self.max_members = inner.max_members

    def _rows(self, X: Any) -> Any:
        return X

    def members(self, X: Any) -> uq.Members:
        return self.inner.members(self._rows(X))

    def tree_outputs(self, X: Any) -> tuple[Array, Array]:
        return self.inner.tree_outputs(self._rows(X))

    def leaves(self, X: Any) -> Array:
        return self.inner.leaves(self._rows(X))

    def parents(self) -> list[Array]:
        return self.inner.parents()

    def features(self, X: Any) -> Any:
        return self.inner.features(self._rows(X))


class OwnRule(Forwarding):
    """The members of `inner`, with the labels of a model that does not just take the likeliest."""

    def __init__(self, inner: uq.Ensemble, model: Any) -> None:
        super().__init__(inner)
        self.snapshot = Snapshot.of(model)

    def members(self, X: Any) -> uq.Members:
        members = self.inner.members(X)
        return uq.Members(
            members.proba,
            members.weights,
            point=members.point,
            prediction=np.ravel(self.snapshot.call("predict", X)),
            classes=self.classes,
        )


def with_own_rule(ensemble: uq.Ensemble, model: Any, *libraries: str) -> uq.Ensemble:
    """Honour the `predict` of a subclass that does not inherit it from these libraries."""
    return ensemble if inherits(model, "predict", *libraries) else OwnRule(ensemble, model)


def labels(point: Array, classes: Array, X: Any, predict: Callable[[Any], Array]) -> Array:
    """The likeliest classes; `predict` settles the rows where rounding could decide."""
    chosen: Array = classes[point.argmax(axis=1)]
    contenders = point >= point.max(axis=1, keepdims=True) - NEAR_TIE
    close = np.flatnonzero(contenders.sum(axis=1) > 1)
    if len(close):
        chosen[close] = predict(take_rows(X, close))
    return chosen
