"""Measures of a regressor's members, in the target's squared unit."""

import numpy as np
from numpy.typing import ArrayLike

import uqframe as uq


@uq.measure(reads=uq.NormalMixture)
def aleatoric_variance(belief: uq.NormalMixture) -> ArrayLike:
    """Mean of the members' variances: the noise in the target."""
    return belief.average(belief.variances)


@uq.measure(reads=uq.NormalMixture)
def epistemic_variance(belief: uq.NormalMixture) -> ArrayLike:
    """Variance of the members' means: how much they disagree."""
    spread = belief.average(np.square(belief.means - belief.mean[:, np.newaxis]))
    return np.where(spread < 1e-28 * belief.mean**2, 0.0, spread)  # the mean's rounding, squared


@uq.measure(reads=uq.NormalMixture)
def total_variance(belief: uq.NormalMixture) -> ArrayLike:
    """Variance of the whole mixture: the aleatoric and the epistemic part together."""
    return aleatoric_variance(belief) + epistemic_variance(belief)
