"""The generalized Hartley measure, without a Möbius transform.

For any q in the set, the measure is a weighted sum over subsets B of classes of q(B) − ν(B), where
ν is the lower probability. The weight depends only on B's size and no term is negative, so nothing
cancels, and a sample of subsets gives an unbiased estimate. A subset and its complement are solved
together, as q(complement) − ν(complement) is B's upper probability less q(B).

Many rows are in doubt between only a few classes. So subsets name classes by their rank in each
row, widest interval first, and the sample is exact where no more than the first five vary.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uqframe._math.arrays import Array

EXACT_BY_DEFAULT = 10
EXACT_LIMIT = 20

_SAMPLED_PAIRS = 128
_LEADING = 5
_CALIBRATED = 32  # classes
_SUBSETS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Subsets:
    masks: Array  # (subsets, classes)
    weight: Array  # (subsets,)
    complement_weight: Array  # (subsets,)

    def hartley(
        self,
        subset_bounds: Callable[[Array], tuple[Array, Array]],
        mean: Array,
        rank: Array | None = None,
    ) -> Array:
        """With `rank`, a row's class k is in the subsets whose column ``rank[row, k]`` is set."""
        total = np.zeros(len(mean))
        for start in range(0, len(self.masks), _SUBSETS_AT_ONCE):
            part = slice(start, start + _SUBSETS_AT_ONCE)
            masks = self.masks[part]
            lower, upper = subset_bounds(masks if rank is None else masks.T[rank].swapaxes(1, 2))
            total += (self.complement_weight[part] * upper - self.weight[part] * lower).sum(axis=1)
        # The q(B) terms of all subsets come to one coefficient per class.
        coefficients = np.einsum("s,sk->k", self.weight - self.complement_weight, self.masks)
        total += (mean * (coefficients if rank is None else coefficients[rank])).sum(axis=1)
        return total


@functools.lru_cache(maxsize=8)
def every_subset(classes: int) -> Subsets:
    if classes > EXACT_LIMIT:
        raise ValueError(
            f"Exact Hartley on {classes} classes needs 2**{classes} subsets for every row, and "
            f"the limit is {EXACT_LIMIT} classes. Leave out exact=True to use a sample of subsets."
        )
    # Those without the last class; the rest are their complements.
    masks = (np.arange(1, 2 ** (classes - 1))[:, np.newaxis] >> np.arange(classes)) & 1 == 1
    sizes = masks.sum(axis=1)
    each = size_weights(classes) / [math.comb(classes, size) for size in range(classes + 1)]
    return _smaller_first(masks, each[sizes], each[classes - sizes])


@functools.lru_cache(maxsize=8)
def sampled_subsets(classes: int) -> Subsets:
    """Stratified by which of the leading classes a subset holds, and then by its size."""
    by_size = size_weights(classes)
    others = classes - _LEADING
    generator = np.random.default_rng(0)
    masks, weights = [], []
    for pattern in itertools.product([False, True], repeat=_LEADING - 1):
        sizes = sum(pattern) + np.arange(others + 1)
        share = [math.comb(others, n) / math.comb(classes, j) for n, j in enumerate(sizes.tolist())]
        # (2, sizes): the weight of all such subsets, and of their complements.
        mass = np.array([by_size[sizes], by_size[classes - sizes]]) * share
        count = math.ceil(_SAMPLED_PAIRS * mass.sum() / by_size.sum())
        quantiles = (np.arange(count) + 0.5) / count
        drawn = np.searchsorted(np.cumsum(mass.sum(axis=0)) / mass.sum(), quantiles)
        split = mass[:, drawn] / mass[:, drawn].sum(axis=0)
        weights.append(split * (mass.sum(axis=1) / split.sum(axis=1))[:, np.newaxis])
        leading = np.tile([False, *pattern], (count, 1))
        masks.append(np.hstack([leading, _balanced_sample(others, drawn, generator)]))
    chosen = np.vstack(masks)
    calibrated = _calibrated(np.vstack([chosen, ~chosen]), np.hstack(weights).ravel())
    return _smaller_first(chosen, *calibrated.reshape(2, -1))


def size_weights(classes: int) -> Array:
    """The total weight of the subsets of each size j from 0 to K, which is 0 at both ends.

    It is C(K, j) / ln 2 times the integral over u in (0, 1) of u^(j−1) (1−u)^(K−j) / (−ln u).
    """
    # With u = exp(−exp(x)) the integrand is smooth and dies out at both ends, where the
    # trapezoid rule is accurate to rounding.
    step = 0.2 / math.sqrt(classes)
    t = np.exp(np.arange(-45 - math.log(classes), 4, step))
    log_rest = np.log(-np.expm1(-t))
    weights = np.zeros(classes + 1)
    for j in range(1, classes):
        log_integrand = math.log(math.comb(classes, j)) - j * t + (classes - j) * log_rest
        weights[j] = np.exp(log_integrand).sum() * step / math.log(2)
    return weights


def _balanced_sample(classes: int, sizes: Array, generator: np.random.Generator) -> Array:
    """Random subsets that use every class about equally often, which lowers the variance."""
    masks = np.zeros((len(sizes), classes), dtype=bool)
    for mask, size in zip(masks, sizes, strict=True):
        least_used = np.argsort(masks.sum(axis=0) + generator.random(classes))
        mask[least_used[:size]] = True
    return masks


def _calibrated(masks: Array, weights: Array) -> Array:
    """The least change after which the subsets that hold a class weigh log2 K, as all do."""
    classes = masks.shape[1]
    patterns = masks[:, :_LEADING] @ (1 << np.arange(_LEADING))
    strata = patterns == np.arange(2**_LEADING)[:, np.newaxis]
    holds = np.vstack([masks.T[:_CALIBRATED], masks.mean(axis=1)])
    constraints = np.vstack([strata, holds])
    shortfall = np.append(np.zeros(len(strata)), math.log2(classes) - holds @ weights)
    root = np.sqrt(weights)
    change = np.linalg.lstsq(constraints * root, shortfall, rcond=1e-9)[0]
    return np.asarray(weights + root * change)


def _smaller_first(masks: Array, weight: Array, complement_weight: Array) -> Subsets:
    """Of each pair, solve the subset that has fewer classes to add up."""
    swap = 2 * masks.sum(axis=1) > masks.shape[1]
    return Subsets(
        masks ^ swap[:, np.newaxis],
        np.where(swap, complement_weight, weight),
        np.where(swap, weight, complement_weight),
    )
