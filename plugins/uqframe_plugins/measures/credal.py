"""Measures of credal sets."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

import uqframe as uq
from uqframe.storage import Versioned
from uqframe_plugins.measures.difference import excess


@uq.measure(reads=uq.CredalSet)
def upper_entropy(belief: uq.CredalSet) -> ArrayLike:
    """The largest entropy in the credal set, in bits."""
    return belief.upper_entropy()


@uq.measure(reads=uq.CredalSet)
def lower_entropy(belief: uq.CredalSet) -> ArrayLike:
    """The smallest entropy in the credal set, in bits."""
    return belief.lower_entropy()


@uq.measure(reads=uq.CredalSet)
def entropy_gap(belief: uq.CredalSet) -> ArrayLike:
    """Upper less lower entropy, in bits."""
    return excess(upper_entropy(belief), lower_entropy(belief))


@dataclass(frozen=True)
class Hartley(uq.Measure, Versioned):
    """The generalized Hartley measure: how large the credal set is, in bits.

    Parameters
    ----------
    exact : bool
        Use every subset of classes above 10 classes too (up to 20), not a fixed sample.
    """

    exact: bool = False
    reads = uq.CredalSet

    def __post_init__(self) -> None:
        if self.exact not in {True, False}:
            raise ValueError(f"exact must be True or False; got {self.exact!r}.")

    def compute(self, belief: uq.CredalSet) -> ArrayLike:
        return belief.hartley(exact=self.exact)


@dataclass(frozen=True)
class HartleyResidual(Hartley):
    """Upper entropy less the generalized Hartley measure, in bits."""

    def compute(self, belief: uq.CredalSet) -> ArrayLike:
        hartley = belief.hartley(exact=self.exact)  # first, as it may refuse
        return excess(upper_entropy(belief), hartley)
