from numpy.typing import ArrayLike

import uqframe as uq


@uq.measure(reads=uq.Mixture)
def doubt(belief: uq.Mixture) -> ArrayLike:
    """How likely the average member thinks that its own best guess is wrong."""
    return belief.average(1 - belief.proba.max(axis=2))
