"""The bookkeeping of `_lower`."""

import numpy as np

from uqframe._math.arrays import Array
from uqframe.kernels import kernel


@kernel
def record(
    owners: Array,
    vertices: Array,
    entropies: Array,
    seen: Array,
    seen_count: Array,
    best: Array,
    least: Array,
) -> Array:
    """Keep each row's best vertex, and say which vertices are new to their row.

    A descent that reaches a known vertex has either stopped or joined another. Vertices are known
    by their entropy, and `seen` is a ring of each row's latest.
    """
    is_new = np.empty(len(owners), np.bool_)
    for task in range(len(owners)):
        row, entropy = owners[task], entropies[task]
        known = False
        for place in range(min(seen_count[row], seen.shape[1])):
            known |= abs(seen[row, place] - entropy) < 1e-13
        is_new[task] = not known
        if not known:
            seen[row, seen_count[row] % seen.shape[1]] = entropy
            seen_count[row] += 1
        if entropy < least[row]:
            least[row] = entropy
            for k in range(best.shape[1]):
                best[row, k] = vertices[task, k]
    return is_new
