"""The kernel behind `FlatTrees.walk`."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.walk import Array

IN_STEP = 16  # `values` must be padded to a multiple of this many rows


@kernel
def walk(
    values: Array,
    width: int,
    starts: Array,
    children: Array,
    column: Array,
    threshold: Array,
    leaves: Array,
) -> None:
    """Move 16 rows down a tree together until all stand still.

    Their steps are independent and free of branches, so the processor overlaps them. Indices are
    unsigned to spare numba's test for negative ones.
    """
    trees, rows = leaves.shape
    nodes = np.empty(IN_STEP, np.uint32)
    stride = np.uint64(width)
    for tree in range(trees):
        for first in range(0, rows, IN_STEP):
            offset = np.uint64(first) * stride
            for i in range(IN_STEP):
                nodes[i] = starts[tree]
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for i in range(IN_STEP):
                    node = nodes[i]
                    value = values[offset + np.uint64(i) * stride + column[node]]
                    nodes[i] = children[node + node + np.uint64(not value <= threshold[node])]
                    moved |= nodes[i] ^ node
            for i in range(min(IN_STEP, rows - first)):
                leaves[tree, first + i] = nodes[i]
