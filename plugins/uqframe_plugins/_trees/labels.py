"""Flat trees in which some nodes split on the code of a category."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqframe_plugins._shared.arrays import Array, frozen
from uqframe_plugins._trees.flat import FlatTrees

_OWN_FIELDS = ("rule", "hashed", "words")


@dataclass(frozen=True, eq=False)
class LabelTrees(FlatTrees):
    """A rule sends left the codes whose bits are set, or those whose seeded hash is odd."""

    rule: Array  # (nodes,): the node's line in the other two, or -1 if it has a threshold
    hashed: Array  # (rules,)
    words: Array  # (rules, 8) of uint32: 256 bits, or the seed and then nothing

    def walk(self, used_columns: Array) -> Array:
        from uqframe_plugins._trees import label_walk

        values = np.asarray(used_columns, dtype=self.threshold.dtype)
        leaves = np.empty((len(self), len(values)), np.uint32)
        arrays = [values, self.starts, self.children, self.column, self.threshold]
        arrays += [self.rule, self.hashed, self.words]
        label_walk.walk(leaves, *map(frozen, arrays))
        return leaves

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in _OWN_FIELDS}

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return super()._migrate(state, version) | {name: state[name] for name in _OWN_FIELDS}
