"""The second adviser: a Nyström kernel ridge, which also knows how thin the data are at a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uqframe._math.arrays import Array, for_kernel
from uqframe.opinion._sample import Sample
from uqframe.storage import Versioned

Product = Callable[[Array, Array], Array]

_MOST_COLUMNS = 256
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Grid:
    """The choices among which leaving rows out decides."""

    gammas: tuple[float, ...]
    penalties: tuple[float, ...]
    centres: int
    cutoff: float  # eigenvalues under this share of the largest are dropped
    power: float  # of the trees' importances, which stretch the columns


@dataclass(frozen=True, eq=False)
class Basis(Versioned):
    """Features whose inner products approximate exp(−distance²)."""

    columns: Array
    stretch: Array
    centres: Array
    projection: Array  # (features, centres)

    def similarity(self, values: Array, product: Product) -> Array:
        """Of each row to each centre."""
        return _similarity(values.take(self.columns, axis=1) * self.stretch, self.centres, product)


class Reading(NamedTuple):
    """A ridge on some rows. Variances are over that of the noise."""

    mean: Array
    within: Array  # the variance of `mean`
    beyond: Array  # the variance of what the features leave out
    similarity: Array


@dataclass(frozen=True, eq=False)
class Ridge(Versioned):
    """A linear model on features that are uncorrelated on the fitted rows."""

    basis: Basis
    strengths: Array  # each feature's sum of squares on those rows
    coefficients: Array  # (outputs, features)
    intercept: Array
    penalty: float

    def read(self, values: Array, penalty: float | None = None) -> Reading:
        penalty = penalty or self.penalty
        similarity = self.basis.similarity(values, steady_product)
        features = steady_product(similarity, self.basis.projection)
        mean = self.intercept + steady_product(features, self.coefficients)
        rates = np.stack([1 / (self.strengths + penalty), np.ones(len(self.strengths))])
        leverage, explained = steady_product(np.square(features), rates).T
        return Reading(mean, leverage, np.maximum(1 - explained, 0) / penalty, similarity)


class Solver:
    """One kernel on one sample, from which the ridge of any penalty follows at little cost."""

    def __init__(
        self, sample: Sample, importances: Array, gamma: float, grid: Grid, centres: Array
    ) -> None:
        basis = _basis(centres, importances**grid.power, gamma, grid.cutoff)
        features = np.empty((len(sample), len(basis.projection)))
        blocks = [slice(at, at + _BLOCK_ROWS) for at in range(0, len(sample), _BLOCK_ROWS)]
        for at in blocks:
            features[at] = basis.similarity(sample.values[at], np.inner) @ basis.projection.T
        rooted = (features[at] * np.sqrt(sample.weights[at, np.newaxis]) for at in blocks)
        strengths, rotation = np.linalg.eigh(sum(part.T @ part for part in rooted))
        for at in blocks:
            features[at] = features[at] @ rotation
        outputs = sample.outputs()
        self._sample, self._features, self._strengths = sample, features, np.maximum(strengths, 0)
        self._basis = replace(basis, projection=rotation.T @ basis.projection)
        self._intercept = np.average(outputs, axis=0, weights=sample.weights)
        self._centred = outputs - self._intercept
        self._moments = features.T @ (sample.weights[:, np.newaxis] * self._centred)

    def ridge(self, penalty: float) -> Ridge:
        coefficients = np.ascontiguousarray(self._moments.T / (self._strengths + penalty))
        return Ridge(self._basis, self._strengths, coefficients, self._intercept, penalty)

    def held_out(self, penalty: float, rows: Array) -> tuple[Array, Array]:
        """The outputs and relative variance at these rows, from ridges that lack their groups.

        `rows` is sorted, and holds every row of its groups.
        """
        precision = self._strengths + penalty
        mean, leverage = np.empty((len(rows), len(self._intercept))), np.empty(len(rows))
        for places in _by_group(self._sample.groups[rows]):
            many = places.shape[1] > len(precision)
            leave = self._refit_without if many else self._correct_for
            mean[places], leverage[places] = leave(rows[places], precision)
            features = self._features[rows[places]]
            explained = np.einsum("grf,grf->gr", features, features)
            leverage[places] += np.maximum(1 - explained, 0) / penalty
        return self._intercept + mean, np.maximum(leverage, 0)

    def _correct_for(self, rows: Array, precision: Array) -> tuple[Array, Array]:
        """Woodbury's identity, for (groups, rows of each); with one row, the usual short cut."""
        features = self._features[rows]
        scaled = features / precision
        gram = scaled @ features.mT
        hat = gram * self._sample.weights[rows][:, np.newaxis]
        fitted = (scaled.reshape(rows.size, -1) @ self._moments).reshape(*rows.shape, -1)
        undo = np.linalg.inv(np.eye(rows.shape[1]) - hat)
        return undo @ (fitted - hat @ self._centred[rows]), (undo * gram).sum(axis=2)

    def _refit_without(self, rows: Array, precision: Array) -> tuple[Array, Array]:
        features = self._features[rows]
        weighted = features.mT * self._sample.weights[rows][:, np.newaxis]
        scaled = features @ np.linalg.inv(np.diag(precision) - weighted @ features)
        moments = self._moments - weighted @ self._centred[rows]
        return scaled @ moments, (scaled * features).sum(axis=2)


def steady_product(a: Array, b: Array) -> Array:
    """``a @ b.T``, with the same last bits for a row whatever its batch."""
    from uqframe.opinion import _kernels

    return _kernels.inner(for_kernel(a), for_kernel(b))


def _basis(centres: Array, relevance: Array, gamma: float, cutoff: float) -> Basis:
    relevance = relevance if relevance.any() else np.ones(len(relevance))
    columns = np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS])
    stretch = np.sqrt(gamma) * relevance[columns] / np.linalg.norm(relevance[columns])
    points = centres.take(columns, axis=1) * stretch
    values, vectors = np.linalg.eigh(_similarity(points, points, np.inner))
    kept = values > cutoff * values[-1]
    return Basis(columns, stretch, points, (vectors[:, kept] / np.sqrt(values[kept])).T)


def _similarity(points: Array, centres: Array, product: Product) -> Array:
    exponent = product(points, 2 * centres)
    exponent -= np.square(points).sum(axis=1, keepdims=True)
    exponent -= np.square(centres).sum(axis=1)
    # Numbers too small to matter would become subnormal, which is very slow.
    return np.exp(np.clip(exponent, -50, 0, out=exponent), out=exponent)


def _by_group(groups: Array) -> Iterator[Array]:
    """Positions as blocks of (groups, rows of each), every block for groups of one size."""
    sizes = np.bincount(groups)[groups]
    order = np.lexsort((groups, sizes))
    for size in np.unique(sizes):
        places = order[sizes[order] == size].reshape(-1, size)
        step = max(_BLOCK_ROWS // size, 1)
        yield from (places[at : at + step] for at in range(0, len(places), step))
