"""Sums over trees and rounds. Each adds in a fixed order, so no row feels its batch."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.arrays import Array

_TILE = 128
_NOISE_TILE = 512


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

    `leaves` holds the values, scales and offsets, each as (outputs, slots). `total` is
    (margins, rows), and `noise` is (margins, rows, lanes).
    """
    values, scales, offsets = leaves
    order = np.argsort(margin, kind="mergesort")
    first = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or margin[order[end]] != margin[order[first]]:
            for k in range(len(values)):
                target, trees = margin[order[first]] + k, order[first:end]
                output = values[k], scales[k], offsets[k]
                _add_to_margin(slots, trees, output, draws, total[target], noise[target])
            first = end


@kernel
def _add_to_margin(
    slots: Array, trees: Array, leaves: tuple[Array, ...], draws: Array, total: Array, noise: Array
) -> None:
    values, scales, offsets = leaves
    rows = len(total)
    lanes = np.uint64(noise.shape[1])  # as a constant, the loop is unrolled and not vectorised
    in_fours = len(trees) - len(trees) % 4
    for first in range(0, rows, _NOISE_TILE):
        tile = range(np.uint64(first), np.uint64(min(first + _NOISE_TILE, rows)))
        for at in range(0, in_fours, 4):  # the same additions, with a quarter of the stores
            t, u, v, w = trees[at], trees[at + 1], trees[at + 2], trees[at + 3]
            for row in tile:
                a, b, c, d = slots[t, row], slots[u, row], slots[v, row], slots[w, row]
                total[row] = total[row] + values[a] + values[b] + values[c] + values[d]
                scale = scales[a], scales[b], scales[c], scales[d]
                offset = offsets[a], offsets[b], offsets[c], offsets[d]
                for lane in range(lanes):
                    noise[row, lane] = (
                        noise[row, lane]
                        + scale[0] * draws[offset[0] + lane]
                        + scale[1] * draws[offset[1] + lane]
                        + scale[2] * draws[offset[2] + lane]
                        + scale[3] * draws[offset[3] + lane]
                    )
        for tree in trees[in_fours:]:
            for row in tile:
                a = slots[tree, row]
                total[row] += values[a]
                its_scale, its_offset = scales[a], offsets[a]
                for lane in range(lanes):
                    noise[row, lane] += its_scale * draws[its_offset + lane]


@kernel
def twins(total: Array, noise: Array, members: Array) -> None:
    """Fill (rows, margins, members) with the total plus the noise, and then less it."""
    pairs = np.uint64(members.shape[2] // 2)
    for row in range(members.shape[0]):
        for k in range(members.shape[1]):
            centre = total[k, row]
            for m in range(pairs):
                members[row, k, m] = centre + noise[k, row, m]
            for m in range(pairs):
                members[row, k, pairs + m] = centre - noise[k, row, m]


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
