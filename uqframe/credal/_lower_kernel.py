"""The bookkeeping of `_lower`."""

import math

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel


@kernel
def record(
    owners: Array,
    vertices: Array,
    tangents: Array,
    entropies: Array,
    seen: Array,
    seen_count: Array,
    best: Array,
    least: Array,
) -> Array:
    """Fill in `entropies`, keep each row's best vertex, and list those new to their row.

    A descent that reaches a known vertex has either stopped or joined another. Vertices are known
    by their entropy, and `seen` is a ring of each row's latest.
    """
    new, found = np.empty(len(owners), np.intp), 0
    for task in range(len(owners)):
        row, nats = owners[task], 0.0
        for k in range(best.shape[1]):
            nats += vertices[task, k] * tangents[task, k]
        entropy = entropies[task] = max(nats, 0.0) / math.log(2.0)
        known = False
        for place in range(min(seen_count[row], seen.shape[1])):
            known |= abs(seen[row, place] - entropy) < 1e-13
        if not known:
            new[found] = task
            found += 1
            seen[row, seen_count[row] % seen.shape[1]] = entropy
            seen_count[row] += 1
        if entropy < least[row]:
            least[row] = entropy
            for k in range(best.shape[1]):
                best[row, k] = vertices[task, k]
    return new[:found]
