"""A booster and a construction of members, as an Ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import (
    Schema,
    count_rows,
    take_rows,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.forwarding import NORMALISED
from uqframe_plugins.boosting.booster import Booster, Reading, TreeBooster
from uqframe_plugins.boosting.constructions import Construction, Name, construct

_PART_VALUES = 2**22
_FEWEST_ROWS = 16
_CHECKED_ROWS = 8
_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Boosted(uq.Ensemble, Versioned):
    classes: Array
    booster: Booster
    construction: Construction
    notes: tuple[str, ...]
    schema: Schema | None = None

    @classmethod
    def of(cls, reading: Reading, members: Name | None) -> Self:
        booster = reading.booster
        margins = len(booster.intercept)
        if len(booster.classes) != max(margins, 2):
            raise uq.UnsupportedModelError(
                f"This model was fitted on the classes {booster.classes.tolist()[:20]}, but gives "
                f"{max(margins, 2)} probabilities. Fit it on rows of every class."
            )
        construction, notes = construct(reading, members)
        if margins > 1 and booster.link.kind == "sigmoid":
            notes += (NORMALISED,)
        return cls(booster.classes, booster, construction, notes, booster.schema)

    def members(self, X: Any) -> uq.Members:
        rows = self.booster.rows(X)
        points, probas = zip(*map(self._probabilities, self._parts(rows)), strict=True)
        point = np.concatenate(points)
        self._check(point, rows)
        return uq.Members(
            probas[0] if len(probas) == 1 else np.concatenate(probas),
            point=point,
            prediction=self.booster.labels(point, rows),
            classes=self.classes,
        )

    def tree_outputs(self, X: Any) -> tuple[Array, Array]:
        booster = self.booster
        rows = booster.rows(X)
        if count_rows(rows) == 0:
            return np.empty((0, booster.rounds, len(booster.intercept))), booster.intercept.copy()
        outputs, start = booster.outputs(rows), booster.start(rows)
        self._check(booster.link((outputs.sum(axis=1) + start)[:, :, np.newaxis])[:, 0], rows)
        return outputs, start.copy()

    def leaves(self, X: Any) -> Array:
        booster = self._with_leaves()
        rows = booster.rows(X)
        if count_rows(rows) == 0:
            return np.empty((0, len(booster.table.round)), np.intp)
        return booster.leaves(rows)

    def parents(self) -> list[Array]:
        return self._with_leaves().parents()

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"schema": state["booster"].schema}

    def _with_leaves(self) -> TreeBooster:
        if not isinstance(self.booster, TreeBooster):
            raise uq.UnsupportedModelError(
                "This model does not expose its leaves. Use a forest, XGBoost, LightGBM, CatBoost "
                "or GradientBoostingClassifier."
            )
        return self.booster

    def _parts(self, rows: Any) -> Iterator[Any]:
        """Few enough rows at a time that a value per row and tree stays small."""
        size = max(_PART_VALUES // self.booster.values_per_row, _FEWEST_ROWS)
        for start in range(0, count_rows(rows), size):
            yield take_rows(rows, slice(start, start + size))

    def _probabilities(self, rows: Any) -> tuple[Array, Array]:
        total, members = self.construction.sums(self.booster, rows)
        start = self.booster.start(rows)[..., np.newaxis]
        members += start
        link = self.booster.link
        return link(total[:, :, np.newaxis] + start)[:, 0], link(members)

    def _check(self, point: Array, rows: Any) -> None:
        """Hold a few rows of every block against the library's own answer."""
        own = self.booster.own_proba(take_rows(rows, slice(_CHECKED_ROWS)))
        # Where every class's sigmoid underflows, the library has no answer to compare.
        sums = own.sum(axis=1, keepdims=True)
        error = np.abs(own - point[:_CHECKED_ROWS] * sums)
        if not (error <= _TOLERANCE * sums + 1e-30).all():
            raise uq.UnsupportedModelError(
                f"uqframe cannot reproduce this model: its probabilities are {error.max():.2g} "
                "away from the sum of its trees. It may use a custom objective or an option that "
                "uqframe does not know. Pass several such models as a list, or use "
                "adapter='classifier' for the model's own probabilities."
            )
