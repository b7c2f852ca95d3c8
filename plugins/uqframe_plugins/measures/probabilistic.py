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


@uq.measure(reads=uq.Distribution)
def error_probability(belief: uq.Distribution) -> ArrayLike:
    """One minus the probability of the model's own label. Trust it from a second opinion."""
    position = {label: at for at, label in enumerate(np.asarray(belief.classes).tolist())}
    chosen = [position.get(label, -1) for label in belief.prediction.tolist()]
    # A label that is none of the classes, as from a model that may abstain, has no probability.
    padded = np.pad(belief.mean, [(0, 0), (0, 1)])
    return excess(1, padded[np.arange(len(chosen)), np.array(chosen, np.intp)])
