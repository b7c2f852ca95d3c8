"""What every library's model comes to: rounds of outputs that add up to margins."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import Schema
from uqframe_plugins._shared import forwarding
from uqframe_plugins._shared.arrays import Array, frozen
from uqframe_plugins._shared.libraries import renamed_schema
from uqframe_plugins._trees.flat import FlatTrees


@dataclass(frozen=True)
class Link(Versioned):
    """From margins to probabilities. Sigmoids of several margins are divided by their sum."""

    kind: Literal["sigmoid", "softmax"]
    slope: float = 1.0

    def __call__(self, margins: Array) -> Array:
        """(rows, margins, members) to (rows, members, classes)."""
        rows, width, members = margins.shape
        if width == 1:
            odds_against = margins[:, 0] * -self.slope
            np.exp(np.minimum(odds_against, 700.0, out=odds_against), out=odds_against)
            proba = np.empty((rows, members, 2))
            np.divide(1.0, 1.0 + odds_against, out=proba[:, :, 1])
            np.multiply(odds_against, proba[:, :, 1], out=proba[:, :, 0])
            return proba
        logs = margins if self.kind == "softmax" else -np.logaddexp(0.0, -self.slope * margins)
        scores = np.exp(logs - logs.max(axis=1, keepdims=True))
        scores /= scores.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(scores.transpose(0, 2, 1))


@dataclass(frozen=True, eq=False)
class Booster(Versioned, ABC):
    """One library's model. Methods other than `rows` take what `rows` returns, or a slice of it."""

    classes: Array
    schema: Schema
    link: Link
    rounds: int  # in a forest mode, the trees per margin
    intercept: Array  # (margins,)

    @abstractmethod
    def rows(self, X: Any) -> Any:
        """Check the caller's rows, and convert them as the library would."""

    @abstractmethod
    def outputs(self, rows: Any) -> Array:
        """What each round adds to each margin: (rows, rounds, margins)."""

    @abstractmethod
    def own_proba(self, rows: Any) -> Array:
        """The library's own answer: (rows, classes)."""

    def own_labels(self, rows: Any) -> Array:
        labels: Array = self.classes[self.own_proba(rows).argmax(axis=1)]
        return labels

    def labels(self, point: Array, rows: Any) -> Array:
        return forwarding.labels(point, self.classes, rows, self.own_labels)

    def start(self, rows: Any) -> Array:
        """The margins before the first round: (margins,), or (rows, margins) if they vary."""
        return self.intercept

    @property
    def values_per_row(self) -> int:
        return self.rounds * len(self.intercept)

    def __getstate__(self) -> dict[str, Any]:
        cached = functools.cached_property
        return {
            name: value
            for name, value in super().__getstate__().items()
            if not isinstance(getattr(type(self), name, None), cached)
        }

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return renamed_schema(state)


@dataclass(frozen=True, eq=False)
class LeafTable(Versioned):
    """Every tree's leaf values, one slot per leaf (or per node, where that is simpler)."""

    starts: Array  # (trees + 1,): each tree's first slot
    values: Array  # (slots, 1), or (slots, margins) where a tree serves all margins
    round: Array  # (trees,)
    margin: Array  # (trees,): the first margin that the tree serves

    @classmethod
    def of(cls, values: list[Array], rounds: Any, margins: Any) -> "LeafTable":
        return cls(
            np.cumsum([0, *map(len, values)]).astype(np.uint32),
            np.concatenate([tree.reshape(len(tree), -1) for tree in values], dtype=np.float64),
            np.asarray(rounds, np.uint32),
            np.asarray(margins, np.uint32),
        )

    def slots(self, local: Array) -> Array:
        """(rows, trees) of positions within each tree to (trees, rows) of slots."""
        return np.ascontiguousarray(local.astype(np.uint32).T + self.starts[:-1, np.newaxis])


@dataclass(frozen=True, eq=False)
class TreeBooster(Booster):
    """A booster whose leaves can be read."""

    table: LeafTable

    @abstractmethod
    def slots(self, rows: Any) -> Array:
        """Where in the table each row ends in each tree: (trees, rows) of uint32."""

    @abstractmethod
    def leaves(self, rows: Any) -> Array:
        """As `Ensemble.leaves`."""

    @abstractmethod
    def parents(self) -> list[Array]:
        """As `Ensemble.parents`."""

    def outputs(self, rows: Any) -> Array:
        from uqframe_plugins.boosting import kernels

        slots, table = self.slots(rows), self.table
        outputs = np.zeros((slots.shape[1], self.rounds, len(self.intercept)))
        kernels.add_leaves(
            slots, frozen(table.values), frozen(table.round), frozen(table.margin), outputs
        )
        return outputs

    @property
    def values_per_row(self) -> int:
        return len(self.table.round) * int(self.table.values.shape[1])


@dataclass(frozen=True, eq=False)
class FlatBooster(TreeBooster):
    """A booster of ordinary binary trees, whose slots are the nodes of `trees`."""

    trees: FlatTrees

    def leaves(self, rows: Any) -> Array:
        return self.trees.local(self.slots(rows))

    def parents(self) -> list[Array]:
        return self.trees.parents()


class Reading(NamedTuple):
    """A booster, and the facts about its training that decide what its members can be."""

    booster: Booster
    hessians: Array | None = None  # (slots,): each leaf's sum, per margin
    row_weights: Array | None = None  # (slots,): stands in where there are no hessians
    forest: bool = False
    dart: bool = False
    shrinkage: float = 1.0  # by which each round multiplied all earlier trees


def label_columns(frame: Any) -> list[int]:
    """The positions of the columns that hold categories or text."""
    return [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in "OSU"]


def with_both_classes(proba: Array) -> Array:
    """Native boosters give the second class alone, where there are two."""
    proba = proba.reshape(len(proba), -1)
    return np.hstack([1 - proba, proba]) if proba.shape[1] == 1 else proba


def not_a_classifier(model: Any, objective: object) -> Exception:
    return uq.UnsupportedModelError(
        f"This {type(model).__name__} has the objective {objective!r}, which gives no class "
        "probabilities that uqframe can reproduce. Regressors, ranking, raw scores and custom "
        "objectives are not supported: fit a classifier with a built-in log loss."
    )


def no_trees(model: Any) -> Exception:
    return uq.UnsupportedModelError(
        f"This {type(model).__name__} is not fitted, or holds no trees. Fit or load it first."
    )
