"""The kernel behind `FlatTrees.walk`."""

import numpy as np

from uqframe.kernels import kernel
from uqframe_plugins._shared.walk import Array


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
    """Move all rows down a tree together, dropping each from the list once it stands still.

    The rows' steps are independent and free of branches, so the processor overlaps them. Indices
    are unsigned to spare numba's test for negative ones.
    """
    rows = leaves.shape[1]
    moving = np.empty(rows, np.uint32)
    stride = np.uint64(width)
    for tree in range(leaves.shape[0]):
        nodes = leaves[tree]
        for i in range(rows):
            moving[i] = i
            nodes[i] = starts[tree]
        count = np.uint64(rows)
        while count > 0:
            kept = np.uint64(0)
            for position in range(count):
                row = moving[np.uint64(position)]
                first = row * stride
                node = nodes[row]
                for _ in range(2):
                    goes_right = np.uint64(not values[first + column[node]] <= threshold[node])
                    node = children[node + node + goes_right]
                nodes[row] = node
                moving[kept] = row
                kept += np.uint64(children[node + node] != node)
            count = kept
