"""What an agent believes about a block of rows. Credal sets are in `uqframe.credal`."""

from collections.abc import Callable, Hashable
from typing import Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from uqframe._arrays import Array, read_only
from uqframe._probability import as_probabilities, as_weights, weighted_mean

Value = TypeVar("Value")


class Belief:
    """Base class of beliefs.

    Attributes
    ----------
    mean : array of shape (rows, classes)
        The one distribution that sums the belief up.
    """

    mean: Array

    def note(self, text: str) -> None:
        """Say, in the result's ``attrs["notes"]``, that a value is an estimate or a heuristic."""
        self._notes[text] = None

    # State lives in __dict__, so that a subclass can be a frozen dataclass with no call to super.
    @property
    def _notes(self) -> dict[str, None]:
        return cast(dict[str, None], self.__dict__.setdefault("_noted", {}))

    def _once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        known = self.__dict__.setdefault("_known", {})
        if key not in known:
            known[key] = compute()
        return cast(Value, known[key])


class Distribution(Belief):
    """One distribution per row.

    Parameters
    ----------
    proba : array of shape (rows, classes)
        Also available as `mean`.
    """

    def __init__(self, proba: ArrayLike) -> None:
        self.proba = self.mean = as_probabilities(proba, "proba", ("rows", "classes"))


class Mixture(Belief):
    """Weighted members: a distribution over distributions.

    Parameters
    ----------
    proba : array of shape (rows, members, classes)
    weights : array of shape (members,) or (rows, members), optional
        The attribute always has the shape (rows, members), and sums to 1 in each row.
    """

    def __init__(self, proba: ArrayLike, weights: ArrayLike | None = None) -> None:
        proba = as_probabilities(proba, "proba", ("rows", "members", "classes"))
        self._hold(proba, as_weights(weights, *proba.shape[:2]))

    def average(self, values: ArrayLike) -> Array:
        """The weighted mean over members of a (rows, members) or (rows, members, n) array."""
        values = np.asarray(values)
        if values.shape[:2] != self.weights.shape or values.ndim > 3:
            raise ValueError(
                f"average takes an array that starts with (rows, members) = {self.weights.shape} "
                f"and has at most one more axis; got {values.shape}."
            )
        return weighted_mean(values, self.weights)

    @classmethod
    def _of_checked(cls, proba: Array, weights: Array) -> Self:
        mixture = cls.__new__(cls)
        mixture._hold(proba, weights)
        return mixture

    def _hold(self, proba: Array, weights: Array) -> None:
        self.proba = proba
        self.weights = np.broadcast_to(weights, proba.shape[:2])
        self.mean = read_only(self.average(proba))
