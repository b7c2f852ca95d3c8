"""The kernel behind `LabelTrees`."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.arrays import Array

_LOW_32 = np.uint64(2**32 - 1)


@kernel
def _goes_left(is_hashed: bool, words: Array, code: np.uint64) -> bool:
    if not is_hashed:
        return bool(words[(code >> np.uint64(5)) & np.uint64(7)] >> (code & np.uint64(31)) & 1)
    bits = (np.uint64(words[0]) ^ code) & _LOW_32  # Wellons' lowbias32 mixer follows
    bits = (bits ^ (bits >> np.uint64(16))) * np.uint64(0x7FEB352D) & _LOW_32
    bits = (bits ^ (bits >> np.uint64(15))) * np.uint64(0x846CA68B) & _LOW_32
    return bool((bits ^ (bits >> np.uint64(16))) & np.uint64(1))


@kernel
def walk(
    leaves: Array,
    values: Array,
    starts: Array,
    children: Array,
    column: Array,
    threshold: Array,
    rule: Array,
    hashed: Array,
    words: Array,
) -> None:
    for tree in range(leaves.shape[0]):
        for row in range(leaves.shape[1]):
            node = starts[tree]
            while children[node, 0] != node:
                value = values[row, column[node] // 2]
                if np.isnan(value):
                    left = column[node] % 2 == 1
                elif rule[node] < 0:
                    left = value <= threshold[node]
                else:
                    left = _goes_left(hashed[rule[node]], words[rule[node]], np.uint64(value))
                node = children[node, 0] if left else children[node, 1]
            leaves[tree, row] = node
