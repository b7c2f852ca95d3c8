"""Kernels of the δ set. Priors are scaled to average 1, so they run from 1/δ to δ."""

import math
from typing import TypeAlias

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel, reduction

# Probabilities (rows, classes, members), weights (rows, members), and for each row the number of
# members present and whether their weights are equal.
Arranged: TypeAlias = tuple[Array, Array, Array, Array]

# The lines of a kernel's working array.
VALUES, KEYS, TRIAL, POSTERIOR, SPARE = range(5)


@kernel
def arrange(proba: Array, weights: Array, delta: float, out: Arranged) -> None:
    table, own_weights, counts, equal = out
    present = np.empty(proba.shape[1], np.uint64)
    kept = np.empty(proba.shape[1])
    count, same = 0, True
    for row in range(proba.shape[0]):
        if row < len(weights):  # else all rows share the first line
            count, same = 0, True
            for m in range(proba.shape[1]):
                if weights[row, m] > 0.0:
                    present[count], kept[count] = m, weights[row, m]
                    same &= kept[count] == kept[0]
                    count += 1
            same |= delta == np.inf  # the hull does not depend on the weights
        counts[row], equal[row] = count, same
        for m in range(count):
            own_weights[row, m] = 1.0 if same else kept[m]
        for k in range(proba.shape[2]):
            for m in range(count):
                table[row, k, m] = proba[row, present[m], k]


@kernel
def minimize(arranged: Arranged, delta: float, rows: Array, costs: Array, out: Array) -> None:
    """For each task, the distribution in its row's set that minimises its cost."""
    table, weights, counts, equal = arranged
    work = np.empty((6, table.shape[2]))
    for task in range(len(rows)):
        row = rows[task]
        count = counts[row]
        scale = _combine(table, row, count, costs, task, work)
        _least_mean(work, weights, row, count, equal[row], delta, scale)
        _mix(table, row, count, work, out, task)


@kernel
def extremes(arranged: Arranged, delta: float, subsets: Array, lower: Array, upper: Array) -> None:
    """The lower and upper probability of Boolean (rows or 1, classes, subsets)."""
    table, weights, counts, equal = arranged
    work = np.empty((6, table.shape[2]))
    cost = np.empty((1, table.shape[1]))
    for row in range(len(table)):
        count = counts[row]
        for subset in range(subsets.shape[2]):
            for k in range(table.shape[1]):
                cost[0, k] = subsets[row if len(subsets) > 1 else 0, k, subset]
            _combine(table, row, count, cost, 0, work)
            lower[row, subset] = _least_mean(work, weights, row, count, equal[row], delta, 1.0)
            for m in range(count):
                work[VALUES, m] = -work[VALUES, m]
            upper[row, subset] = -_least_mean(work, weights, row, count, equal[row], delta, 1.0)


@kernel
def least_entropy(
    arranged: Arranged, delta: float, rows: Array, vertices: Array, out: Array
) -> None:
    """The least entropy, in bits, over the listed vertices of each of these rows."""
    table, weights, counts, _ = arranged
    classes = table.shape[1]
    last = vertices.shape[1] - 1
    total = np.empty(len(vertices))
    weighted_logs = np.empty(len(vertices))
    weighted = np.empty(table.shape[2])
    for row in rows:
        bottom, lift, spare = _prior_range(counts[row], delta)
        last_lift = max(spare - last * lift, 0.0)
        for vertex in range(len(vertices)):
            total[vertex] = weighted_logs[vertex] = 0.0
        for k in range(classes):
            at_bottom = 0.0
            for m in range(counts[row]):
                weighted[m] = weights[row, m] * table[row, k, m]
                at_bottom += bottom * weighted[m]
            for vertex in range(len(vertices)):
                mass = at_bottom + last_lift * weighted[vertices[vertex, last]]
                for place in range(last):
                    mass += lift * weighted[vertices[vertex, place]]
                total[vertex] += mass
                if mass > 0.0:
                    weighted_logs[vertex] += mass * math.log(mass)
        least = np.inf
        for vertex in range(len(vertices)):
            least = min(least, math.log(total[vertex]) - weighted_logs[vertex] / total[vertex])
        out[row] = least / math.log(2.0) if least > 1e-13 else 0.0


@reduction
def _prior_range(count: int, delta: float) -> tuple[float, float, float]:
    """A prior's least value, how far it may rise, and how much rise the members share."""
    bottom = 1.0 / delta
    spare = count * (1.0 - bottom)
    return bottom, min(delta - bottom, spare), spare


@reduction
def _least_mean(
    work: Array, weights: Array, row: int, count: int, equal: bool, delta: float, scale: float
) -> float:
    """The least mean of VALUES over the set, with the weights that attain it left in POSTERIOR.

    Dinkelbach's method: a prior beats a mean if its sum of weight * (value − mean) is negative,
    and the prior with the least such sum favours the members with the smallest terms.
    """
    if equal:
        return _favour_smallest(work, VALUES, POSTERIOR, weights, row, count, delta)
    for m in range(count):
        work[POSTERIOR, m] = weights[row, m]
    least = _mean(work, POSTERIOR, count)
    while True:
        # Aiming a little lower keeps a heavy member's rounding from hiding a light, better one.
        target = least - 1e-14 * scale
        for m in range(count):
            work[KEYS, m] = weights[row, m] * (work[VALUES, m] - target)
        mean = _favour_smallest(work, KEYS, TRIAL, weights, row, count, delta)
        if not mean < target:
            return least
        least = mean
        for m in range(count):
            work[POSTERIOR, m] = work[TRIAL, m]


@reduction
def _favour_smallest(
    work: Array, keys: int, out: int, weights: Array, row: int, count: int, delta: float
) -> float:
    """Raise the priors of the members with the smallest keys, and return the mean of VALUES."""
    bottom, lift, spare = _prior_range(count, delta)
    cut, below, tied = _select(work, keys, count, int(count / (delta + 1.0)))
    at_cut = bottom + max(spare - below * lift, 0.0) / tied
    top = bottom + lift
    for m in range(count):
        key = work[keys, m]
        work[out, m] = weights[row, m] * (top if key < cut else at_cut if key == cut else bottom)
    return _mean(work, out, count)


@reduction
def _mean(work: Array, line: int, count: int) -> float:
    """The mean of VALUES under the weights in a line."""
    total = weighted = 0.0
    for m in range(count):
        total += work[line, m]
        weighted += work[line, m] * work[VALUES, m]
    return weighted / total


@reduction
def _select(work: Array, line: int, count: int, rank: int) -> tuple[float, int, int]:
    """The key of this rank in a line, and how many keys are below it and equal to it.

    Quickselect with no branch per key: each is written to both sides, and one side keeps it.
    """
    one = np.uint64(1)
    below = 0
    while True:
        a, b, c = (
            work[line, 0],
            work[line, np.uint64(count) >> one],
            work[line, np.uint64(count) - one],
        )
        pivot = max(min(a, b), min(max(a, b), c))
        smaller = larger = np.uint64(0)
        for m in range(count):
            key = work[line, m]
            work[SPARE, smaller] = key
            work[SPARE + 1, larger] = key
            smaller += np.uint64(key < pivot)
            larger += np.uint64(key > pivot)
        through = count - int(larger)
        if rank < int(smaller):
            line, count = SPARE, int(smaller)
        elif rank >= through:
            line, count, rank, below = SPARE + 1, int(larger), rank - through, below + through
        else:
            return pivot, below + int(smaller), through - int(smaller)


@reduction
def _combine(table: Array, row: int, count: int, costs: Array, task: int, work: Array) -> float:
    """Put each member's cost in VALUES, and return the size of the largest cost."""
    scale = 0.0
    for m in range(count):
        work[VALUES, m] = 0.0
    for k in range(table.shape[1]):
        cost = costs[task, k]
        if cost != 0.0:
            scale = max(scale, abs(cost))
            for m in range(count):
                work[VALUES, m] += cost * table[row, k, m]
    return scale


@reduction
def _mix(table: Array, row: int, count: int, work: Array, out: Array, task: int) -> None:
    """The members' mean under POSTERIOR."""
    total = 0.0
    for k in range(table.shape[1]):
        mass = 0.0
        for m in range(count):
            mass += work[POSTERIOR, m] * table[row, k, m]
        out[task, k] = mass
        total += mass
    for k in range(table.shape[1]):
        out[task, k] /= total
