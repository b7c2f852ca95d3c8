"""Checks for credal sets."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from uqframe._math.arrays import Array
from uqframe.credal import CredalSet
from uqframe.members import Members
from uqframe.testing import _common as common

Make: TypeAlias = Callable[[Members], CredalSet]


def check_credal_set(make: Make) -> None:
    """Run all of `credal_set_checks`."""
    common.run_all(credal_set_checks(make), make)


def credal_set_checks(make: Make) -> common.Checks:
    """The checks for the credal sets that `make`, such as an agent's `believe`, builds."""

    def cases() -> Iterator[tuple[CredalSet, Array]]:
        for members in common.samples():
            yield make(members), np.random.default_rng(1).normal(size=(8, *members.point.shape))

    def minimum_is_a_distribution() -> None:
        for credal, costs in cases():
            credal._checked_minimum(costs[0])  # noqa: SLF001

    def minimum_is_least() -> None:
        for credal, costs in cases():
            points = np.array([credal.minimize(cost.copy()) for cost in costs])
            paid = np.einsum("crk,prk->cpr", costs, points)
            least = np.einsum("ccr->cr", paid)
            common.require_close(least, paid.min(axis=1), "its minimum and its cheapest point")

    def holds_its_mean() -> None:
        for credal, costs in cases():
            for cost in costs:
                saving = ((credal.mean - np.asarray(credal.minimize(cost.copy()))) * cost).sum(1)
                common.require(saving.min() >= -1e-9, "`mean` costs less than the minimum")

    def leaves_input_unchanged() -> None:
        for credal, costs in cases():
            cost, before = costs[0].copy(), common.arrays_of(credal)
            credal.minimize(cost)
            common.require_close(cost, costs[0], "`cost` before and after", tolerance=0)
            common.require_unchanged(credal, before)

    def overrides_agree() -> None:
        for credal, _ in cases():
            plain = _OnlyTheMinimum(credal)
            common.require_close(credal.bounds(), plain.bounds(), "bounds")
            common.require_close(credal.hartley(), plain.hartley(), "hartley")
            common.require_close(credal.upper_entropy(), plain.upper_entropy(), "upper", 1e-6)
            # The general search is itself an estimate.
            common.require_close(credal.lower_entropy(), plain.lower_entropy(), "lower", 0.02)

    own = common.named(
        minimum_is_a_distribution,
        minimum_is_least,
        holds_its_mean,
        leaves_input_unchanged,
        overrides_agree,
    )
    shared = common.row_checks(make, lambda item, members: np.hstack(item(members).bounds()))
    del shared["pickles"]  # sets live for one block, and are never stored
    return own | shared


class _OnlyTheMinimum(CredalSet):
    def __init__(self, credal: CredalSet) -> None:
        self.credal = credal
        self.mean = credal.mean

    def minimize(self, cost: Array) -> ArrayLike:
        return self.credal.minimize(cost)
