"""Measures of the model's own probabilities."""

import numpy as np
from numpy.typing import ArrayLike

import uqframe as uq
from uqframe_plugins.measures.difference import excess


@uq.measure(reads=uq.Distribution)
def entropy(belief: uq.Distribution) -> ArrayLike:
    """Entropy of the model's probabilities, in bits."""
    return uq.shannon_entropy(belief.mean)


@uq.measure(reads=uq.Distribution)
def least_confidence(belief: uq.Distribution) -> ArrayLike:
    """One minus the largest probability."""
    return excess(1, belief.mean.max(axis=1))


@uq.measure(reads=uq.Distribution)
def margin(belief: uq.Distribution) -> ArrayLike:
    """One minus the lead of the largest probability over the second largest."""
    ranked = np.sort(belief.mean, axis=1)
    second = ranked[:, -2] if ranked.shape[1] > 1 else 0
    return excess(1, ranked[:, -1] - second)
