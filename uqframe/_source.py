"""A bound model as a source of members, a cache-sized block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from uqframe._arrays import read_only
from uqframe._blame import blamed_on
from uqframe._rows import count_rows, slice_rows
from uqframe._threads import map_in_order
from uqframe.errors import PluginError
from uqframe.interfaces import Ensemble
from uqframe.members import Members

Result = TypeVar("Result")

MEMBERS_LIMIT = 2 * 2**30  # bytes

_BLOCK_VALUES = 2**19
_MOST_ROWS = 4096
_FEW_ROWS = 64
_MANY_MEMBERS = 500
_SOLVER_MEMBERS = 32  # a credal solver holds about as much as this many members, however few


@dataclass(frozen=True)
class Source:
    ensemble: Ensemble
    description: str  # names the adapter, should it break its contract

    def map(self, function: Callable[[Members], Result], X: Any, threads: int) -> Iterator[Result]:
        """Apply `function` to the members of each block of one or more rows, in order."""
        rows = count_rows(X)
        if rows == 0:
            return
        classes = len(self.ensemble.classes)
        # The number of members is not known before the first block, so that one is small.
        first = self.members(slice_rows(X, 0, min(_block_rows(_MANY_MEMBERS, classes), _FEW_ROWS)))
        size = _block_rows(first.proba.shape[1], classes)
        if self.ensemble.max_members is not None:  # few rows have anything like that many
            size = max(_block_rows(self.ensemble.max_members, classes), _FEW_ROWS)
        yield function(first)
        starts = range(len(first), rows, size)
        yield from map_in_order(
            lambda start: function(self.members(slice_rows(X, start, start + size))),
            starts,
            threads if len(starts) > 1 else 1,
        )

    def all_members(self, X: Any, threads: int) -> Members:
        rows = count_rows(X)
        classes = np.asarray(self.ensemble.classes)
        blocks = []
        for block in self.map(lambda members: members, X, threads):
            _refuse_too_large(rows, *block.proba.shape[1:])
            blocks.append(block)
        if not blocks:
            return Members(np.empty((0, 1, len(classes))), classes=classes)
        return blocks[0] if len(blocks) == 1 else _joined(blocks)

    def members(self, block: Any) -> Members:
        """The ensemble's members on one block, held to the adapter's contract."""
        with blamed_on(f"the adapter {self.description}"):
            members = self.ensemble.members(block)
        classes = np.asarray(self.ensemble.classes)
        expected = (count_rows(block), len(classes))
        if not isinstance(members, Members) or members.point.shape != expected:
            raise PluginError(
                f"The adapter {self.description} must give Members for {expected[0]} rows and "
                f"{expected[1]} classes; it gave {members!r:.200}."
            )
        if np.array_equal(members.classes, classes):
            return members
        if members._named_classes:
            raise PluginError(
                f"The adapter {self.description} gave Members of the classes "
                f"{members.classes.tolist()} for an ensemble of {classes.tolist()}."
            )
        return members._labelled(classes)


def _block_rows(members: int, classes: int) -> int:
    return min(max(_BLOCK_VALUES // (max(members, _SOLVER_MEMBERS) * classes), 1), _MOST_ROWS)


def _refuse_too_large(rows: int, members: int, classes: int) -> None:
    size = rows * members * classes * 8
    if size > MEMBERS_LIMIT:
        raise ValueError(
            f"{rows:,} rows by {members:,} members by {classes} classes would take "
            f"{size / 2**30:.1f} GiB, and the limit for `members` is {MEMBERS_LIMIT // 2**30} GiB. "
            f"Ask for at most {MEMBERS_LIMIT // (members * classes * 8):,} rows at a time, or use "
            "`quantify`, which works through any number."
        )


def _joined(blocks: list[Members]) -> Members:
    """Stack blocks, padding those that have fewer members with absent ones."""
    first = blocks[0]
    rows = sum(map(len, blocks))
    width = max(block.proba.shape[1] for block in blocks)
    shared = all(b.weights.ndim == 1 and np.array_equal(b.weights, first.weights) for b in blocks)
    proba = np.full((rows, width, len(first.classes)), 1 / len(first.classes))
    weights = first.weights if shared else np.zeros((rows, width))
    start = 0
    for block in blocks:
        place = np.s_[start : start + len(block), : block.proba.shape[1]]
        proba[place] = block.proba
        if not shared:
            weights[place] = block.weights
        start += len(block)
    joined = Members(
        proba,
        weights,
        point=np.concatenate([block.point for block in blocks]),
        prediction=np.concatenate([block.prediction for block in blocks]),
        classes=first.classes,
    )
    joined.weights = read_only(weights)  # scaling them a second time would move their last bits
    return joined
