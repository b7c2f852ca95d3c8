"""Measures of weighted members."""

import numpy as np
from numpy.typing import ArrayLike

import uqframe as uq
from uqframe_plugins.measures.difference import excess


@uq.measure(reads=uq.Mixture)
def predictive_entropy(belief: uq.Mixture) -> ArrayLike:
    """Entropy of the members' mean, in bits."""
    return uq.shannon_entropy(belief.mean)


@uq.measure(reads=uq.Mixture)
def expected_entropy(belief: uq.Mixture) -> ArrayLike:
    """Mean of the members' entropies, in bits."""
    return belief.expectation(uq.shannon_entropy)


@uq.measure(reads=uq.Mixture)
def mutual_information(belief: uq.Mixture) -> ArrayLike:
    """Predictive less expected entropy: how much the members disagree, in bits."""
    return excess(predictive_entropy(belief), expected_entropy(belief))


@uq.measure(reads=uq.Mixture)
def gini(belief: uq.Mixture) -> ArrayLike:
    """Gini impurity of the members' mean."""
    return excess(1, np.square(belief.mean).sum(axis=1))


@uq.measure(reads=uq.Mixture)
def expected_gini(belief: uq.Mixture) -> ArrayLike:
    """Mean of the members' Gini impurities."""
    return excess(1, belief.average(np.square(belief.proba)).sum(axis=1))


@uq.measure(reads=uq.Mixture)
def variance(belief: uq.Mixture) -> ArrayLike:
    """Variance of the members' probabilities, summed over classes."""
    spread = belief.average(np.square(belief.proba - belief.mean[:, np.newaxis])).sum(axis=1)
    return np.where(spread < 1e-26, 0.0, spread)  # the square of the mean's rounding
