"""The kernels behind `SmallTrees`. Their inner loops run along the rows, many to an instruction."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.arrays import Array

_TILE = 2048


@kernel
def bin_values(features: Array, column: Array, starts: Array, cuts: Array, bins: Array) -> None:
    """For each ladder and each row of (features, rows): at how many cuts the row goes right."""
    rows = features.shape[1]
    counts = np.empty(_TILE, np.uint32)
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        for ladder in range(len(column)):
            values, line = features[column[ladder] // 2, first:], bins[ladder, first:]
            counts[:] = 0
            rungs = cuts[starts[ladder] : starts[ladder + 1]]
            for at in range(3, len(rungs), 4):  # four to a pass, to save loads and stores
                a, b, c, d = rungs[at - 3], rungs[at - 2], rungs[at - 1], rungs[at]
                for row in range(count):
                    x = values[row]
                    counts[row] += (x > a) + (x > b) + (x > c) + (x > d)
            for cut in rungs[len(rungs) - len(rungs) % 4 :]:
                for row in range(count):
                    counts[row] += values[row] > cut
            if_missing = 0 if column[ladder] % 2 else len(rungs)
            for row in range(count):
                line[row] = if_missing if np.isnan(values[row]) else counts[row]


@kernel
def sweep(bins: Array, ladder: Array, steps: Array, ends: Array, roots: Array, out: Array) -> None:
    """Offer each split in turn to all rows. Those that stand at its node move on to a child."""
    trees, rows = out.shape
    nodes = np.empty(_TILE, np.uint8)
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        for tree in range(trees):
            nodes[:] = 0
            for split in range(ends[tree], ends[tree + 1]):
                node, rung = steps[split, 0], steps[split, 1]
                left, right = steps[split, 2], steps[split, 3]
                line = bins[ladder[split], first:]
                for row in range(count):
                    child = right if line[row] > rung else left
                    # Always a store, or it would not be vectorised.
                    nodes[row] ^= (child ^ node) * (nodes[row] == node)
            root, leaves = roots[tree], out[tree, first:]
            for row in range(count):
                leaves[row] = root + nodes[row]
