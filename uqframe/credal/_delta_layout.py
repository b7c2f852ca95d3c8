"""Members as the δ set's kernels read them: class by class, with the present members first."""

from typing import TypeAlias

import numpy as np

from uqframe._math.arrays import Array, weight_rows
from uqframe.beliefs import Mixture
from uqframe.kernels import kernel

# Probabilities (rows, classes, members), weights (rows or 1, members), and for each row the number
# of members present and whether their weights are equal.
Arranged: TypeAlias = tuple[Array, Array, Array, Array]


def arrange(mixture: Mixture, delta: float) -> Arranged:
    rows, classes = mixture.mean.shape
    weights = weight_rows(mixture.weights)
    present, kept = np.empty(weights.shape, np.uint32), np.empty(weights.shape)
    counts, equal = np.empty(len(weights), np.intp), np.empty(len(weights), bool)
    _find_present(weights, delta, present, kept, counts, equal)
    table = np.empty((rows, classes, counts.max(initial=0)))
    if mixture.table is None:
        _transpose(mixture.proba, present, counts, table)
    elif rows:
        index = np.ascontiguousarray(mixture.table.index[present[0, : counts[0]]].T)
        _gather(mixture.table.values, index, table)
    if len(weights) < rows:
        counts, equal = counts.repeat(rows), equal.repeat(rows)
    return table, kept, counts, equal


@kernel
def _find_present(
    weights: Array, delta: float, present: Array, kept: Array, counts: Array, equal: Array
) -> None:
    for line in range(len(weights)):
        count, same = 0, True
        for m in range(weights.shape[1]):
            if weights[line, m] > 0.0:
                present[line, count], kept[line, count] = m, weights[line, m]
                same &= kept[line, count] == kept[line, 0]
                count += 1
        same |= delta == np.inf  # the hull does not depend on the weights
        counts[line], equal[line] = count, same
        if same:
            for m in range(count):
                kept[line, m] = 1.0


@kernel
def _transpose(proba: Array, present: Array, counts: Array, table: Array) -> None:
    for row in range(len(table)):
        line = row if len(present) > 1 else 0
        for k in range(table.shape[1]):
            for m in range(counts[line]):
                table[row, k, m] = proba[row, present[line, m], k]


@kernel
def _gather(values: Array, index: Array, table: Array) -> None:
    for row in range(len(table)):
        for m in range(index.shape[1]):
            line = index[row, m]
            for k in range(table.shape[1]):
                table[row, k, m] = values[line, k]
