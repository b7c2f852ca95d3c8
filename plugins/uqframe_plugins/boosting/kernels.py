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
def add_noisy_leaves(
    slots: Array, margin: Array, leaves: tuple[Array, ...], draws: Array, total: Array, noise: Array
) -> None:
    """Add each leaf's value to `total`, and its run of draws, times its scale, to `noise`.

    `leaves` holds the values, scales and offsets. `total` is (rows, margins), and `noise` is
    (rows, margins, lanes). Four trees of one margin share a pass, in their order, where they can.
    """
    values, scales, offsets = leaves
    trees, rows = slots.shape
    lanes = np.uint64(noise.shape[2])  # as a constant, the loop is unrolled and not vectorised
    order = np.argsort(margin, kind="mergesort")
    for first in range(0, rows, _TILE):
        tile = range(np.uint64(first), np.uint64(min(first + _TILE, rows)))
        at = 0
        while at < trees:
            tree = order[at]
            four = at + 3 < trees and margin[order[at + 3]] == margin[tree]
            for k in range(np.uint64(values.shape[1])):
                target = np.uint64(margin[tree] + k)
                if not four:
                    for row in tile:
                        a = slots[tree, row]
                        total[row, target] += values[a, k]
                        scale, offset = scales[a, k], np.uint64(offsets[a, k])
                        for lane in range(lanes):
                            noise[row, target, lane] += scale * draws[offset + lane]
                    continue
                sa, sb = slots[tree], slots[order[at + 1]]
                sc, sd = slots[order[at + 2]], slots[order[at + 3]]
                for row in tile:
                    a, b, c, d = sa[row], sb[row], sc[row], sd[row]
                    so_far = total[row, target] + values[a, k] + values[b, k]
                    total[row, target] = so_far + values[c, k] + values[d, k]
                    scale4 = scales[a, k], scales[b, k], scales[c, k], scales[d, k]
                    offset4 = offsets[a, k], offsets[b, k], offsets[c, k], offsets[d, k]
                    for lane in range(lanes):
                        noise[row, target, lane] = (
                            noise[row, target, lane]
                            + scale4[0] * draws[offset4[0] + lane]
                            + scale4[1] * draws[offset4[1] + lane]
                            + scale4[2] * draws[offset4[2] + lane]
                            + scale4[3] * draws[offset4[3] + lane]
                        )
            at += 4 if four else 1


@kernel
def twins(centres: Array, noise: Array, members: Array) -> None:
    """Fill the first half of each line with its centre plus noise, and the rest with it less."""
    pairs = np.uint64(members.shape[1] // 2)
    for line in range(len(centres)):
        centre = centres[line]
        for m in range(pairs):
            members[line, m] = centre + noise[line, m]
        for m in range(pairs):
            members[line, pairs + m] = centre - noise[line, m]


@kernel
def log_odds_against(margins: Array, slope: float, out: Array) -> None:
    """Capped, so that their exponential is finite."""
    for at in range(len(margins)):
        value = margins[at] * -slope
        out[at] = 700.0 if value > 700.0 else value


@kernel
def two_classes(odds_against: Array, proba: Array) -> None:
    """Write the two classes' probabilities side by side into the flat `proba`."""
    for at in range(len(odds_against)):
        odds = odds_against[at]
        second = 1.0 / (1.0 + odds)
        proba[2 * at] = odds * second
        proba[2 * at + 1] = second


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
