"""Kernels that reduce member arrays. Each adds in a fixed order, so no row feels its batch."""

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel


@kernel
def _pairs_sum_to_one(pairs: Array, tolerance: float) -> bool:
    faults = 0
    for line in range(len(pairs) // 2):
        first, second = pairs[2 * line], pairs[2 * line + 1]
        faults += not (first >= 0.0) & (second >= 0.0) & (abs(first + second - 1.0) <= tolerance)
    return faults == 0


@kernel
def worst_sum_error(distributions: Array, exact: float) -> float:
    """How far any line's sum is from 1; infinite if an entry is negative or NaN.

    An error up to `exact` may be given as 0.
    """
    if distributions.shape[1] == 2 and _pairs_sum_to_one(distributions.reshape(-1), exact):
        return 0.0
    worst = 0.0
    valid = True
    for line in range(distributions.shape[0]):
        total = 0.0
        for k in range(distributions.shape[1]):
            valid &= distributions[line, k] >= 0.0
            total += distributions[line, k]
        worst = max(worst, abs(total - 1.0))
    return worst if valid else np.inf


@kernel
def weighted_means(values: Array, weights: Array, out: Array) -> None:
    """Average (rows, members, columns) over members, into `out`, which starts as zeros."""
    rows, members, columns = values.shape
    for row in range(rows):
        line = row if weights.shape[0] > 1 else 0
        if columns == 2:  # two sums at once, as each must wait for its last addition
            first = second = 0.0
            for m in range(members):
                first += weights[line, m] * values[row, m, 0]
                second += weights[line, m] * values[row, m, 1]
            out[row, 0], out[row, 1] = first, second
        elif columns <= 4:
            for k in range(columns):
                total = 0.0
                for m in range(members):
                    total += weights[line, m] * values[row, m, k]
                out[row, k] = total
        else:
            for m in range(members):
                weight = weights[line, m]
                for k in range(columns):
                    out[row, k] += weight * values[row, m, k]


@kernel
def table_means(values: Array, index: Array, weights: Array, out: Array) -> None:
    """`weighted_means` of ``values[index.T]``. A member at a time keeps its lines in the cache."""
    members, rows = index.shape
    columns = values.shape[1]
    for m in range(members):
        weight = weights[m]
        if columns == 1:
            for row in range(rows):
                out[row, 0] += weight * values[index[m, row], 0]
        elif columns == 2:
            for row in range(rows):
                out[row, 0] += weight * values[index[m, row], 0]
                out[row, 1] += weight * values[index[m, row], 1]
        else:
            for row in range(rows):
                line = index[m, row]
                for k in range(columns):
                    out[row, k] += weight * values[line, k]


@kernel
def gather(values: Array, index: Array, out: Array) -> None:
    for row in range(out.shape[0]):
        for m in range(out.shape[1]):
            line = index[m, row]
            for k in range(out.shape[2]):
                out[row, m, k] = values[line, k]


@kernel
def at_least(values: Array, floor: float, out: Array) -> None:
    """`np.maximum`, which is several times slower against a scalar."""
    for at in range(len(values)):
        out[at] = floor if values[at] < floor else values[at]


@kernel
def entropies(proba: Array, logs: Array, out: Array) -> None:
    if proba.shape[1] == 2:  # a known width lets several lines share an instruction
        p, log = proba.reshape(-1), logs.reshape(-1)
        for line in range(len(out)):
            total = 0.0 - p[2 * line] * log[2 * line] - p[2 * line + 1] * log[2 * line + 1]
            out[line] = 0.0 if total < 0.0 else total
        return
    for line in range(proba.shape[0]):
        total = 0.0
        for k in range(proba.shape[1]):
            total -= proba[line, k] * logs[line, k]
        out[line] = 0.0 if total < 0.0 else total  # a probability may be 1 plus rounding


@kernel
def any_disagreement(proba: Array, weights: Array) -> bool:
    for row in range(proba.shape[0]):
        line = row if weights.shape[0] > 1 else 0
        first = -1
        for m in range(proba.shape[1]):
            if weights[line, m] == 0.0:
                continue
            if first < 0:
                first = m
            for k in range(proba.shape[2]):
                if abs(proba[row, m, k] - proba[row, first, k]) > 1e-12:
                    return True
    return False
