"""The classification half: a pool of probabilities, and members spread around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from uqframe._math.arrays import Array, for_kernel
from uqframe.opinion._advisers import Advisers
from uqframe.opinion._ridge import Grid, Ridge
from uqframe.opinion._sample import Sample
from uqframe.opinion._trees import Trees
from uqframe.storage import Versioned

SHARE = 0.5
GRID = Grid((0.25, 1.0, 4.0), tuple(np.logspace(-2, 3, 11).tolist()), 512, 1e-6, 1.0)

_MOST_VALUES = 2**21  # rows times classes, for fitting a few weights
_MOST_WEIGHT = 3.0
_MOST_VARIANCE = 25.0
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class ClassPool(Versioned):
    """The model, the two advisers and the user's own, in that order, as one opinion."""

    trees: Trees
    ridge: Ridge
    sharpness: float  # turns the ridge's outputs into logits
    base: Array  # the classes' frequencies
    weights: Array
    signal: float  # the root of the share of the labels' variance that the pool explains
    penalty: float  # the ridge's, raised where there is little to explain
    reach: float  # how much it counts that the kernel's centres do not describe a row
    least_variance: float  # that of the frequencies themselves
    draws: Array  # (classes, members)

    @classmethod
    def fit(
        cls, sample: Sample, advisers: Advisers, given: Sequence[Array], random: np.random.Generator
    ) -> tuple[Self, list[Array]]:
        """The pool, and the out-of-sample probabilities of each opinion and lastly of the pool."""
        classes, rows = sample.classes or 0, sample.n_groups
        shares = np.bincount(sample.target, sample.weights, classes) / len(sample)
        base = (rows * shares + 0.5) / (rows + classes / 2)
        some = sample.draw(_MOST_VALUES // classes, random)
        part, advice = sample.take(some), advisers.held_out
        sharpness = _sharpness(advice.ridge[some], part)
        opinions = [given[0], advice.trees, _softmax(sharpness * advice.ridge), *given[1:]]
        weights = _weights([opinion[some] for opinion in opinions], base, part)
        pooled = _pooled(opinions, base, weights)

        impurity = 1 - float(shares @ shares)
        truth = pooled[np.arange(len(sample)), sample.target]
        brier = sample.mean(1 - 2 * truth + np.einsum("rk,rk->r", pooled, pooled))
        explained = max(1 - brier / impurity, 1e-6)
        pool = cls(
            advisers.trees,
            advisers.ridge,
            sharpness,
            base,
            weights,
            signal=explained**0.5,
            penalty=max(advisers.ridge.penalty, (1 - explained) / (5 * explained)),
            reach=(len(advisers.ridge.basis.centres) / advisers.rows) ** 0.5,
            least_variance=(classes - 1) / (rows * impurity),
            draws=_draws(classes, random),
        )
        return pool, [*opinions, pooled]

    def read(self, values: Array, given: Sequence[Array]) -> tuple[Array, Array]:
        """The pool's probabilities, and the variance of their logits."""
        outputs, within, beyond = self.ridge.read(values, self.penalty)
        advice = self.trees.read(values)[0], _softmax(self.sharpness * outputs)
        pooled = _pooled([given[0], *advice, *given[1:]], self.base, self.weights)
        variance = 10 * self.signal * (within + self.reach * beyond) + self.least_variance
        return pooled, np.minimum(variance, _MOST_VARIANCE)

    def scatter(self, pooled: Array, variance: Array) -> Array:
        """Members (rows, members, classes) whose mean is `pooled`."""
        from uqframe.opinion import _kernels

        return _kernels.scatter(*map(for_kernel, (pooled, np.sqrt(variance), self.draws)))


def log_loss(proba: Array, sample: Sample) -> float:
    """In nats. A probability of 0 counts as 1e-15."""
    return -sample.mean(np.log(np.maximum(proba[np.arange(len(sample)), sample.target], 1e-15)))


def _softmax(logits: Array) -> Array:
    proba: Array = special.softmax(logits, axis=1)
    return np.maximum(proba, _TINY, out=proba)


def _evidence(proba: Array, base: Array) -> Array:
    """How far an opinion departs from the frequencies. The floor tames a probability of 0."""
    floor = min(0.01, 0.1 / len(base))
    evidence: Array = np.log(proba + floor) - np.log(base + floor)
    return evidence


def _pooled(opinions: Sequence[Array], base: Array, weights: Array) -> Array:
    parts = (w * _evidence(opinion, base) for w, opinion in zip(weights, opinions, strict=True))
    return _softmax(sum(parts, np.log(base)))


def _sharpness(outputs: Array, sample: Sample) -> float:
    def loss(log_sharpness: float) -> float:
        logs = special.log_softmax(np.exp(log_sharpness) * outputs, axis=1)
        return -sample.mean(logs[np.arange(len(sample)), sample.target])

    most = 4 + np.log(max(outputs.shape[1] / 10, 1))
    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, most), method="bounded").x))


def _weights(opinions: Sequence[Array], base: Array, sample: Sample) -> Array:
    """Those of least log-loss, drawn towards equal ones as far as rows are few."""
    evidence = np.stack([_evidence(opinion, base) for opinion in opinions])
    even = np.full(len(opinions), 1 / len(opinions))
    truth, pull = (np.arange(len(sample)), sample.target), 2 / sample.n_groups

    def loss(weights: Array) -> tuple[float, Array]:
        logs = special.log_softmax(np.log(base) + np.tensordot(weights, evidence, 1), axis=1)
        slope = np.exp(logs)
        slope[truth] -= 1
        slope *= sample.weights[:, np.newaxis] / len(sample)
        away = weights - even
        value = pull * away @ away - sample.mean(logs[truth])
        return value, np.tensordot(evidence, slope) + 2 * pull * away

    bounds = [(0, _MOST_WEIGHT)] * len(even)
    weights: Array = optimize.minimize(loss, even, jac=True, bounds=bounds).x
    return weights


def _draws(classes: int, random: np.random.Generator) -> Array:
    """Directions of unit variance among the logits, with their mirror images."""
    if classes == 2:
        quantiles = special.ndtri((np.arange(16) + 0.5) / 32)
        half = np.stack([-quantiles, quantiles]) / np.sqrt(2 * np.mean(quantiles**2))
    else:
        half = random.standard_normal((classes, min(max(classes, 16), 32)))
        left, _, right = np.linalg.svd(half, full_matrices=False)
        half = left @ right  # uncorrelated, as far as there are members for that
        half /= np.sqrt(np.mean(half**2, axis=1, keepdims=True))
    return np.hstack([half, -half])
