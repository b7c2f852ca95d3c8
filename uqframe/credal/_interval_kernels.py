"""Kernels of the interval set. Bounds have the shape (rows, classes)."""

import math

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel

_SLACK = 1e-14  # rounding in a sum of probabilities


@kernel
def ranges(proba: Array, weights: Array, lower: Array, upper: Array) -> None:
    """Each class's least and greatest probability among the members that are present."""
    rows, members, classes = proba.shape
    for row in range(rows):
        line = row if len(weights) > 1 else 0
        for k in range(classes):
            lower[row, k], upper[row, k] = np.inf, 0.0
        for m in range(members):
            if weights[line, m] > 0.0:
                for k in range(classes):
                    lower[row, k] = min(lower[row, k], proba[row, m, k])
                    upper[row, k] = max(upper[row, k], proba[row, m, k])


@kernel
def trimmed_ranges(
    proba: Array, weights: Array, order: Array, trim: float, lower: Array, upper: Array
) -> None:
    """From each end of `order` (rows, classes, members), the first member that outlasts `trim`."""
    rows, members, classes = proba.shape
    trim *= 1.0 + 1e-10  # so that 0.3 drops three members of ten, however their weights round
    for row in range(rows):
        line = row if len(weights) > 1 else 0
        for k in range(classes):
            for out, place, step in ((lower, 0, 1), (upper, members - 1, -1)):
                dropped = weights[line, order[row, k, place]]
                while dropped <= trim:
                    place += step
                    dropped += weights[line, order[row, k, place]]
                out[row, k] = proba[row, order[row, k, place], k]


@kernel
def subset_bounds(lower: Array, upper: Array, subsets: Array, least: Array, most: Array) -> None:
    """Of Boolean (rows or 1, classes, subsets): held by its own classes' bounds and the rest's."""
    for row in range(len(lower)):
        line = row if len(subsets) > 1 else 0
        for s in range(subsets.shape[2]):
            least[row, s] = most[row, s] = 0.0
        all_lower = all_upper = 0.0
        for k in range(lower.shape[1]):
            low, high = lower[row, k], upper[row, k]
            all_lower += low
            all_upper += high
            for s in range(subsets.shape[2]):
                least[row, s] += low * subsets[line, k, s]
                most[row, s] += high * subsets[line, k, s]
        for s in range(subsets.shape[2]):
            low, high = least[row, s], most[row, s]
            least[row, s] = max(low, 1.0 - (all_upper - high))
            most[row, s] = min(high, 1.0 - (all_lower - low))


@kernel
def fill_to_a_level(lower: Array, upper: Array, levels: Array, out: Array) -> None:
    """Clip one level to each class's bounds, to sum to 1. `levels` are all the bounds, sorted."""
    classes = lower.shape[1]
    for row in range(len(lower)):
        under, over = 0, 2 * classes - 1
        while over - under > 1:
            middle = (under + over) // 2
            total = 0.0
            for k in range(classes):
                total += min(max(levels[row, middle], lower[row, k]), upper[row, k])
            under, over = (middle, over) if total <= 1.0 else (under, middle)
        # Between two neighbouring bounds, the same classes rise with the level.
        level, left, rising = levels[row, under], 1.0, 0
        for k in range(classes):
            left -= min(max(level, lower[row, k]), upper[row, k])
            rising += lower[row, k] <= level < upper[row, k]
        level += left / max(rising, 1)
        for k in range(classes):
            out[row, k] = min(max(level, lower[row, k]), upper[row, k])


@kernel
def steepest_vertices(lower: Array, room: Array, slopes: Array, nodes: int, out: Array) -> None:
    """Each row's vertex of least entropy, by branch and bound, in at most about `nodes` steps.

    At a vertex, one free class takes what is left and each other is at one of its bounds. A class's
    term of the entropy is never under its chord, so filling the classes in the order of their
    chords' `slopes`, which is how they come, gives a first vertex and a floor under any branch.
    """
    classes = lower.shape[1]
    raised = np.zeros(classes + 1, np.bool_)
    # The branches still to try: the next class, whether the one before it is raised, the
    # probability that is left, and the nats gained so far.
    places, raises = np.empty(classes + 2, np.intp), np.empty(classes + 2, np.bool_)
    lefts, gains = np.empty(classes + 2), np.empty(classes + 2)
    for row in range(len(lower)):
        spare = 1.0
        for k in range(classes):
            spare -= lower[row, k]
        left, least, last = max(spare, 0.0), 0.0, 0
        for k in range(classes):
            share = min(room[row, k], left)
            out[row, k] = lower[row, k] + share
            least += _term(out[row, k]) - _term(lower[row, k])
            left -= share
            last = k if share > 0.0 else last
        steps = 0
        for turn in range(2 * classes):  # outwards from the first vertex's free class
            free = last + (turn + 1) // 2 * (1 if turn % 2 else -1)
            if not 0 <= free < classes or room[row, free] == 0.0:
                continue
            places[0], raises[0], lefts[0], gains[0], pending = 0, False, spare, 0.0, 1
            enough = steps + (nodes - steps) // min(classes, 8)
            while pending and steps < enough:
                pending, steps = pending - 1, steps + 1
                place, left, gain = places[pending], lefts[pending], gains[pending]
                raised[place] = raises[pending]
                if gain + _floor(room, slopes, row, place, free, left) >= least - _SLACK:
                    continue
                if place == classes:
                    between = lower[row, free] + max(left, 0.0)
                    gain += _term(between) - _term(lower[row, free])
                    if gain < least:
                        least = gain
                        for k in range(classes):
                            out[row, k] = lower[row, k] + room[row, k] * raised[k + 1]
                        out[row, free] = between
                    continue
                places[pending], raises[pending] = place + 1, False
                pending += 1
                if place != free and 0.0 < room[row, place] <= left + _SLACK:
                    places[pending], raises[pending] = place + 1, True
                    lefts[pending] = left - room[row, place]
                    gains[pending] = gain + slopes[row, place] * room[row, place]
                    pending += 1


@kernel
def _floor(room: Array, slopes: Array, row: int, place: int, free: int, left: float) -> float:
    """The least that the chords add if the free class and those from `place` on share `left`."""
    gain = 0.0
    if free < place:
        share = min(room[row, free], left)
        gain, left = slopes[row, free] * share, left - share
    while left > 0.0 and place < room.shape[1]:
        share = min(room[row, place], left)
        gain, left, place = gain + slopes[row, place] * share, left - share, place + 1
    return gain if left <= _SLACK else np.inf


@kernel
def _term(probability: float) -> float:
    return -probability * math.log(probability) if probability > 0.0 else 0.0
