"""A faster way to the leaves, for many rows and trees so small that a byte can name a node."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from uqframe_plugins._shared.arrays import Array, frozen

_BYTE = 255


@dataclass(frozen=True, eq=False)
class SmallTrees:
    """Splits that compare bytes.

    A column's distinct thresholds, in rising order, make ladders of at most 255 cuts. A value's
    bin is the number of a ladder's cuts that it exceeds, so it goes right at just the lower rungs.
    """

    column: Array  # (ladders,): as in `FlatTrees`
    ladder_starts: Array  # (ladders + 1,): in `cuts`
    cuts: Array
    ladder: Array  # (splits,)
    steps: Array  # (splits, 4) of bytes: the node, its rung, and its left and right child
    split_starts: Array  # (trees + 1,)
    roots: Array  # (trees,)

    @classmethod
    def of(cls, starts: Array, children: Array, column: Array, threshold: Array) -> Self | None:
        """From the arrays of `FlatTrees`; None if a tree is too large, or a child comes first."""
        sizes = np.diff(starts)
        if sizes.max() > _BYTE:
            return None
        inner = np.flatnonzero(children[:, 0] != np.arange(len(children)))
        if (children[inner] < inner[:, np.newaxis]).any() or np.isnan(threshold[inner]).any():
            return None
        levels, level = np.unique(threshold[inner], return_inverse=True)
        keys, cut = np.unique(column[inner] * np.int64(len(levels)) + level, return_inverse=True)
        columns, level = np.divmod(keys, len(levels))
        rung = (np.arange(len(keys)) - np.searchsorted(columns, columns)) % _BYTE
        firsts = np.flatnonzero(rung == 0)
        root = np.repeat(starts[:-1], sizes)[inner]
        steps = np.column_stack([inner - root, rung[cut], children[inner] - root[:, np.newaxis]])
        return cls(
            columns[firsts],
            np.append(firsts, len(keys)),
            levels[level],
            np.searchsorted(firsts, cut, side="right") - 1,
            steps.astype(np.uint8, order="C"),
            np.searchsorted(inner, starts),
            starts[:-1].copy(),
        )

    def walk(self, values: Array) -> Array:
        """As `FlatTrees.walk`, for values of the thresholds' type."""
        from uqframe_plugins._trees import sweep

        bins = np.empty((len(self.column), len(values)), np.uint8)
        sweep.bin_values(frozen(values.T), self.column, self.ladder_starts, self.cuts, bins)
        leaves = np.empty((len(self.roots), len(values)), np.uint32)
        sweep.sweep(bins, self.ladder, self.steps, self.split_starts, self.roots, leaves)
        return leaves
