"""The generalized Hartley measure, without a Möbius transform.

For any q in the set, the measure is a weighted sum over subsets B of classes of q(B) − ν(B), where
ν is the lower probability. The weight depends only on B's size and no term is negative, so nothing
cancels, and a sample of subsets gives an unbiased estimate. A subset and its complement are solved
together, as q(complement) − ν(complement) is B's upper probability less q(B).
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uqframe._arrays import Array

EXACT_BY_DEFAULT = 10
EXACT_LIMIT = 20
SAMPLED_PAIRS = 128

_SUBSETS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Subsets:
    masks: Array  # (subsets, classes), none of more than half the classes
    weight: Array  # (subsets,)
    complement_weight: Array  # (subsets,)
    sampled: bool

    def hartley(self, extremes: Callable[[Array], tuple[Array, Array]], mean: Array) -> Array:
        total = np.zeros(len(mean))
        for start in range(0, len(self.masks), _SUBSETS_AT_ONCE):
            part = slice(start, start + _SUBSETS_AT_ONCE)
            lower, upper = extremes(self.masks[part])
            total += (self.complement_weight[part] * upper - self.weight[part] * lower).sum(axis=1)
        # The q(B) terms of all subsets come to one coefficient per class.
        coefficients = np.einsum("s,sk->k", self.weight - self.complement_weight, self.masks)
        total += (mean * coefficients).sum(axis=1)
        return total


@functools.lru_cache(maxsize=8)
def subsets_for(classes: int, exact: bool | None) -> Subsets:
    if exact and classes > EXACT_LIMIT:
        raise ValueError(
            f"Exact Hartley on {classes} classes needs 2**{classes} subsets for every row, and "
            f"the limit is {EXACT_LIMIT} classes. Leave out exact=True to use a sample of subsets."
        )
    exact = classes <= EXACT_BY_DEFAULT if exact is None else exact
    by_size = size_weights(classes)
    generator = np.random.default_rng(0)
    masks, weight, complement_weight = [], [], []
    sampled = False
    for size in range(1, classes // 2 + 1):
        # Subsets of half the classes are complements of each other, so they come up twice.
        repeats = 2 if 2 * size == classes else 1
        own, complement = by_size[size] / repeats, by_size[classes - size] / repeats
        wanted = math.ceil(SAMPLED_PAIRS * (own + complement) / by_size.sum())
        if exact or math.comb(classes, size) <= wanted:
            chosen = _every_subset(classes, size)
        else:
            chosen, sampled = _balanced_sample(classes, size, wanted, generator), True
        masks.append(chosen)
        weight.append(np.full(len(chosen), own / len(chosen)))
        complement_weight.append(np.full(len(chosen), complement / len(chosen)))
    return Subsets(np.vstack(masks), np.hstack(weight), np.hstack(complement_weight), sampled)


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


def _every_subset(classes: int, size: int) -> Array:
    chosen = np.array(list(itertools.combinations(range(classes), size)))
    if 2 * size == classes:  # the other half are the complements of these
        chosen = chosen[chosen[:, 0] == 0]
    masks = np.zeros((len(chosen), classes), dtype=bool)
    np.put_along_axis(masks, chosen, True, axis=1)
    return masks


def _balanced_sample(classes: int, size: int, count: int, generator: np.random.Generator) -> Array:
    """Random subsets that use every class about equally often, which lowers the variance."""
    masks = np.zeros((count, classes), dtype=bool)
    for mask in masks:
        least_used = np.argsort(masks.sum(axis=0) + generator.random(classes))
        mask[least_used[:size]] = True
    return masks
