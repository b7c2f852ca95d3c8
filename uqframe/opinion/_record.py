"""How the pool did on the fitted rows, and the sets and intervals that this vouches for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqframe._math.arrays import Array
from uqframe.storage import Versioned


@dataclass(frozen=True, eq=False)
class Record(Versioned):
    """Out-of-sample results. Nothing that contributed to a row's had seen that row."""

    index: Any  # the rows' labels in their frame, or None
    truth: Array  # positions among the classes, or numbers
    weights: Array  # 1 for an ordinary row; copies share that
    prediction: Array  # the model's
    pooled: Array  # probabilities, or centres
    scale: Array | None  # of each centre's error
    names: tuple[str, ...]  # of the opinions, lastly the pool; then the columns of `scores_`
    scores: dict[str, Array]

    @property
    def support(self) -> Array:
        """The pool's probability of each row's own label."""
        return self.pooled[np.arange(len(self.truth)), self.truth]

    @property
    def errors(self) -> Array:
        """Each centre's error, over its scale."""
        return np.asarray((self.truth - self.pooled) / self.scale)

    def least_probabilities(self, coverage: float, by_class: bool) -> Array:
        """For each class, the probability that admits it to a set."""
        support, classes = self.support, self.pooled.shape[1]
        if not by_class:
            return np.full(classes, _lower_bound(support, self.weights, 1 - coverage))
        members = (self.truth == k for k in range(classes))
        return np.array([_lower_bound(support[k], self.weights[k], 1 - coverage) for k in members])

    def error_bounds(self, coverage: float) -> Array:
        """The multiples of the scale at which an interval starts and ends."""
        tail, errors = (1 - coverage) / 2, self.errors
        return np.array(
            [sign * _lower_bound(sign * errors, self.weights, tail) for sign in (1, -1)]
        )


def _lower_bound(values: Array, weights: Array, chance: float) -> float:
    """What a new value falls below with at most this chance: of n, the ⌊(n + 1) chance⌋-th."""
    values, weights = values[weights > 0], weights[weights > 0]
    if len(values) == 0:
        return -np.inf
    # Unequal weights are worth fewer rows than they add up to.
    count = min(weights.sum(), weights.sum() ** 2 / (weights @ weights))
    order = np.argsort(values)
    ranks = np.cumsum(weights[order]) * (count / weights.sum())
    below = np.searchsorted(ranks, (count + 1) * chance + 1e-9, side="right")
    return float(values[order[below - 1]]) if below else -np.inf
