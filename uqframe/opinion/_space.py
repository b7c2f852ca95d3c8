"""Distances between rows, along the columns that matter, and centres that cover the rows."""

from collections.abc import Callable

import numpy as np

from uqframe._math.arrays import Array, for_kernel
from uqframe.opinion._sample import AdviserRows

FARTHEST = 50.0
_MOST_COLUMNS = 256
_OUTPOST_SHARE = 1 / 8
_BLOCK_ROWS = 4096


def steady_product(a: Array, b: Array, triangular: bool = False) -> Array:
    """``a @ b``, with the same last bits for a row whatever its batch."""
    from uqframe.opinion import _kernels

    return _kernels.product(for_kernel(a), for_kernel(b), triangular)


def metric(relevance: Array, gamma: float) -> tuple[Array, Array]:
    """The most relevant columns, and factors for them whose squares sum to `gamma`."""
    relevance = relevance if relevance.any() else np.ones(len(relevance))
    columns = np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS])
    return columns, np.sqrt(gamma) * relevance[columns] / np.linalg.norm(relevance[columns])


def squared_distances(
    points: Array, centres: Array, product: Callable[[Array, Array], Array]
) -> Array:
    """Squared. They are capped, or similarities would become subnormal, which is very slow."""
    squares = product(points, -2 * centres.T)
    squares += np.square(points).sum(axis=1, keepdims=True)
    squares += np.square(centres).sum(axis=1)
    np.clip(squares, 0, FARTHEST, out=squares)
    return squares


def choose_centres(
    sample: AdviserRows, relevance: Array, count: int, random: np.random.Generator
) -> tuple[Array, float]:
    """Positions of rows, and the squared distance from them within which an ordinary row lies.

    Most are drawn at random. The rest go, one by one, to the row farthest from all so far, or a
    small cluster, such as a rare class, would pass for a place without rows.
    """
    columns, stretch = metric(relevance, 1)
    points = sample.values.take(columns, axis=1) * stretch
    outposts = int(count * _OUTPOST_SHARE) if len(sample) > count else 0
    drawn = sample.draw(count - outposts, random)
    apart = squared_distances(points[drawn], points[drawn], np.matmul)
    np.fill_diagonal(apart, FARTHEST)

    blocks = (points[at : at + _BLOCK_ROWS] for at in range(0, len(points), _BLOCK_ROWS))
    nearest = np.concatenate(
        [squared_distances(b, points[drawn], np.matmul).min(axis=1) for b in blocks]
    )
    nearest[sample.weights == 0] = 0
    chosen = drawn.tolist()
    for _ in range(outposts):
        chosen.append(nearest.argmax())
        np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(axis=1), out=nearest)
    return np.array(chosen), float(max(nearest.max(), np.quantile(apart.min(axis=1), 0.99)))
