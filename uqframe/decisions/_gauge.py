"""From rows to their novelty and its reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from uqframe._arrays import Array
from uqframe._rows import count_rows, slice_rows, take_rows
from uqframe.decisions._boxes import Boxes, affordable_rows, root_of
from uqframe.decisions._columns import Encoded
from uqframe.decisions._probing import as_new
from uqframe.decisions._view import View
from uqframe.errors import UnsupportedModelError
from uqframe.interfaces import Ensemble

_BLOCK_CELLS = 2**20
_MOST_BLOCK_ROWS = 4096
_BEYOND_THE_TREES = 3.0  # in SD


@dataclass(frozen=True, eq=False)
class Gauge:
    """Everything that a row's novelty depends on."""

    ensemble: Ensemble | None
    view: View
    boxes: Boxes
    trees: Array  # which of the model's; none if it offers no leaves
    roots: Array
    block_rows: int

    @classmethod
    def learn(
        cls,
        ensemble: Ensemble | None,
        X: Any,
        sample: Array,
        spare: Array,
        max_trees: int,
        random: np.random.RandomState,
    ) -> Self:
        view = View.learn(ensemble, X, sample, spare)
        all_parents = _parents(ensemble)
        trees = random.permutation(len(all_parents))[:max_trees]
        parents = [np.asarray(all_parents[tree]) for tree in trees] or [np.array([-1])]
        block_rows = min(_BLOCK_CELLS // max(len(view), len(all_parents)) + 1, _MOST_BLOCK_ROWS)

        X = as_new(take_rows(X, sample[: affordable_rows(parents, len(view))]), view.ids)
        leaves = np.zeros((count_rows(X), 1), np.intp)
        if ensemble is not None and len(trees):
            leaves = np.vstack([ensemble.leaves(rows)[:, trees] for rows in _blocks(X, block_rows)])
        boxes = Boxes.around(view.encode(ensemble, X, counted=False), leaves, parents)
        kept = len(boxes.starts)
        roots = np.array([root_of(tree) for tree in parents[:kept]])
        return cls(ensemble, view, boxes, trees[:kept], roots, block_rows)

    def read(self, X: Any, counted: bool) -> tuple[Array, Array]:
        """Each row's novelty and its reason. `counted` rows were among those given to `learn`."""
        novelty, reasons = [np.empty(0)], []
        for block in _blocks(X, self.block_rows):
            self.view.check(block)
            block = as_new(block, self.view.ids) if counted else block
            rows = self.view.encode(self.ensemble, block, counted)
            distance, gaps = self.boxes.measure(rows, self._nodes(block, rows))
            novelty.append(distance)
            reasons += self._reasons(rows, gaps)
        return np.concatenate(novelty), np.array(reasons, object)

    def _nodes(self, X: Any, rows: Encoded) -> Array:
        """A model may refuse a new category or a first gap, so such a row stays at the roots."""
        nodes = np.tile(self.roots, (len(rows.numbers), 1))
        walked = np.flatnonzero(rows.surprise < _BEYOND_THE_TREES)
        if self.ensemble is not None and len(self.trees) and len(walked):
            X = X if len(walked) == len(nodes) else take_rows(X, walked)
            nodes[walked] = self.ensemble.leaves(X)[:, self.trees]
        return nodes

    def _reasons(self, rows: Encoded, gaps: Array) -> list[str]:
        names = [name for part in self.view.parts for name in part.names]
        constant = np.concatenate([part.constant for part in self.view.parts]).tolist()
        others = "similar training rows" if len(self.trees) else "the range of the training rows"

        def outside(row: int, cause: int, gap: float) -> str:
            if cause >= 2 * len(names):
                return str(rows.phrases[row, cause - 2 * len(names)])
            below, column = divmod(cause, len(names))
            side = "below" if below else "above"
            if constant[column]:
                return f"{names[column]} is {side} {others}, where it does not vary"
            return f"{names[column]} is {_in_sd(gap)} {side} {others}"

        every = np.arange(len(gaps))
        causes, newest = gaps.argmax(axis=1), rows.unseen.argmax(axis=1)
        facts = (causes, gaps[every, causes], rows.unseen[every, newest])
        reasons = []
        for row, (cause, gap, unseen) in enumerate(zip(*(f.tolist() for f in facts), strict=True)):
            parts = [outside(row, cause, gap)] if gap > unseen else []
            if unseen:
                parts.append(rows.unseen_phrases[row, newest[row]])
            reasons.append("; ".join(parts))
        return reasons


def _in_sd(gap: float) -> str:
    if not 0.1 <= gap <= 1e6:
        return "slightly" if gap < 1 else "over a million SD"
    return f"{gap:.1f} SD" if gap < 9.95 else f"{gap:,.0f} SD"


def _blocks(X: Any, size: int) -> Iterator[Any]:
    return (slice_rows(X, start, start + size) for start in range(0, count_rows(X), size))


def _parents(ensemble: Ensemble | None) -> list[Array]:
    try:
        return [] if ensemble is None else ensemble.parents()
    except UnsupportedModelError:
        return []
