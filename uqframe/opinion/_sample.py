"""The rows that the advisers learn from, and the ways to hold some of them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from uqframe._math.arrays import Array


@dataclass(frozen=True)
class AdviserRows:
    """Rows as numbers. Rows of one group are always held out together."""

    values: Array  # (rows, columns), float32
    target: Array  # positions among the classes, or numbers
    weights: Array  # 1 for an ordinary row; copies share that
    groups: Array  # 0, 1, 2 and so on
    classes: int | None  # None for a numeric target

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def size(self) -> float:
        """The number of rows, counting copies once."""
        return float(self.weights.sum())

    def take(self, rows: Array) -> Self:
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return type(self)(
            self.values[rows], self.target[rows], self.weights[rows], groups, self.classes
        )

    def outputs(self) -> Array:
        """The target as (rows, outputs): one-hot for classes."""
        if self.classes is None:
            return self.target[:, np.newaxis]
        return np.equal.outer(self.target, np.arange(self.classes)).astype(np.float64)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def squared_errors(self, output: Array) -> Array:
        """Of numbers; or of probabilities, summed over the classes."""
        if self.classes is None:
            return np.asarray(np.square(output - self.target))
        support = output[np.arange(len(self)), self.target]
        return np.asarray(1 - 2 * support + np.einsum("rk,rk->r", output, output))

    def draw_groups(self, most: int, random: np.random.Generator) -> Array:
        """The positions of about this many rows in whole groups, and of five groups at least."""
        if len(self) <= most:
            return np.arange(len(self))
        order = random.permutation(np.flatnonzero(np.bincount(self.groups, self.weights)))
        count = np.searchsorted(np.cumsum(np.bincount(self.groups)[order]), most, side="right")
        return np.flatnonzero(np.isin(self.groups, order[: max(count, 5)]))

    def draw(self, most: int, random: np.random.Generator) -> Array:
        """The positions of at most this many rows, none of them weightless."""
        rows = np.flatnonzero(self.weights)
        return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))

    def folds(self, count: int, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """Shuffled (training, held-out) positions, with each class dealt evenly among them."""
        _, first, sizes = np.unique(self.groups, return_index=True, return_counts=True)
        label = self.target[first] if self.classes else np.zeros(len(first))
        weightless = np.bincount(self.groups, self.weights) == 0
        order = np.lexsort((random.random(len(first)), -sizes, label, weightless))
        fold = (np.argsort(order) % count)[self.groups]
        for held in range(min(count, len(first))):
            yield np.flatnonzero(fold != held), np.flatnonzero(fold == held)
