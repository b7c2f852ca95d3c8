"""Sums over trees and rounds. Each adds in a fixed order, so no row feels its batch."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.arrays import Array

_TILE = 128


@kernel
def add_leaves(slots: Array, values: Array, rounds: Array, margin: Array, outputs: Array) -> None:
    """Add each tree's leaf to its round and margin in `outputs`."""
    trees, rows = slots.shape
    for first in range(0, rows, _TILE):
        for tree in range(trees):
            for k in range(values.shape[1]):
                step = rounds[tree]
                target = np.uint64(margin[tree] + k)
                for row in range(np.uint64(first), np.uint64(min(first + _TILE, rows))):
                    outputs[row, step, target] += values[slots[tree, row], k]


@kernel
def add_noise(
    slots: Array, margin: Array, scales: Array, offsets: Array, draws: Array, noise: Array
) -> None:
    """Add each leaf's run of draws, times its scale, to `noise`: (rows, margins, lanes)."""
    trees, rows = slots.shape
    lanes = np.uint64(noise.shape[2])  # as a constant, the loop is unrolled and not vectorised
    for first in range(0, rows, _TILE):
        for tree in range(trees):
            for k in range(scales.shape[1]):
                target = np.uint64(margin[tree] + k)
                for row in range(np.uint64(first), np.uint64(min(first + _TILE, rows))):
                    slot = slots[tree, row]
                    scale = scales[slot, k]
                    offset = np.uint64(offsets[slot, k])
                    for lane in range(lanes):
                        noise[row, target, lane] += scale * draws[offset + lane]


@kernel
def add_weighted(outputs: Array, weights: Array, sums: Array) -> None:
    """Add (rows, rounds, margins) times (rounds, members) to `sums`: (rows, margins, members)."""
    rows, rounds, margins = outputs.shape
    for row in range(rows):
        for step in range(rounds):
            for k in range(margins):
                output = outputs[row, step, k]
                for m in range(weights.shape[1]):
                    sums[row, k, m] += output * weights[step, m]
