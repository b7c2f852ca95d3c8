"""Sorting networks: fixed lists of exchanges that sort any values."""

import functools

import numpy as np

from uqframe._math.arrays import Array, read_only

MOST_SORTED = 512  # members; a network's cost for each member grows, and quickselect's does not


@functools.lru_cache(maxsize=MOST_SORTED)
def sorting_network(size: int) -> Array:
    """Batcher's merge exchange, as pairs of places of which the first takes the smaller value."""
    pairs = [np.empty((0, 2), np.intp)]
    run = top = 2 ** max(size - 1, 0).bit_length() // 2
    while run:
        merged, half, gap = top, 0, run
        while gap:
            firsts = np.flatnonzero(np.arange(size - gap) & run == half)
            pairs.append(np.column_stack([firsts, firsts + gap]))
            merged, half, gap = merged // 2, run, merged - run
        run //= 2
    return read_only(np.vstack(pairs).astype(np.uint16))
