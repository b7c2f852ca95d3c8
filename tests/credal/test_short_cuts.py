"""The methods by which any credal set can speed up the general solvers."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import credal_references as reference
import uqframe as uq
from uqframe.testing import check_credal_set


class Hull(uq.CredalSet):
    def __init__(self, members):
        mixture = uq.Mixture.of(members)
        self.mean = mixture.mean
        present = mixture.weights[:, :, np.newaxis] > 0
        self.points = np.where(present, mixture.proba, self.mean[:, np.newaxis])
        self.calls = Counter()

    def minimize(self, cost):
        self.calls["minimize"] += 1
        return self.cheapest(np.arange(len(cost)), cost)

    def cheapest(self, rows, costs):
        return self.points[rows, (self.points[rows] * costs[:, np.newaxis]).sum(2).argmin(1)]


class QuickHull(Hull):
    def minimize_many(self, rows, costs):
        return self.cheapest(rows, costs)

    def subset_bounds(self, subsets):
        mass = subsets @ self.points.swapaxes(1, 2)
        return mass.min(axis=2), mass.max(axis=2)

    def exact_lower_entropy(self):
        return uq.shannon_entropy(self.points).min(axis=1)


MAKERS = [Hull, uq.LeviAgent().believe, uq.IntervalAgent().believe]


@pytest.mark.parametrize("classes", [4, 12])
def test_the_solvers_use_a_third_partys_short_cuts(classes):
    members = uq.Members(reference.random_members(0, 6, 5, classes)[0])
    plain, quick = Hull(members), QuickHull(members)
    for method in ("bounds", "upper_entropy", "lower_entropy", "hartley", "class_set"):
        assert_allclose(getattr(quick, method)(), getattr(plain, method)(), atol=1e-7)
    assert plain.calls["minimize"] > 0 == quick.calls["minimize"]


def test_only_the_rows_left_as_nan_are_searched():
    class Partly(Hull):
        def exact_lower_entropy(self):
            return [0.125, np.nan]

    members = uq.Members(reference.random_members(1, 2, 5, 3)[0])
    expected = [0.125, reference.entropy(members.proba[1]).min()]
    assert_allclose(Partly(members).lower_entropy(), expected, atol=1e-12)


def test_sound_short_cuts_pass_the_checks():
    check_credal_set(QuickHull)
    check_credal_set(uq.LeviAgent().believe)


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        ("minimize_many", lambda self, rows, costs: self.cheapest(np.sort(rows), costs)),
        ("subset_bounds", lambda self, subsets: QuickHull.subset_bounds(self, subsets)[::-1]),
        ("exact_lower_entropy", lambda self: QuickHull.exact_lower_entropy(self) + 1e-3),
        ("exact_lower_entropy", lambda self: np.zeros(len(self.mean))),
    ],
)
def test_a_wrong_short_cut_fails_its_own_check(method, wrong):
    checks = uq.testing.credal_set_checks(type("Wrong", (QuickHull,), {method: wrong}))
    (check,) = (check for name, check in checks.items() if name.startswith(method))
    with pytest.raises(AssertionError, match=method):
        check()


@pytest.mark.parametrize("make", MAKERS)
def test_bad_questions_are_refused(make):
    credal = make(uq.Members(reference.random_members(2, 4, 5, 3)[0]))
    for rows in ([4], [-1], [0.5], [[0]]):
        with pytest.raises(ValueError, match="positions from 0 to 3"):
            credal.minimize_many(rows, np.ones((1, 3)))
    for costs in (np.ones((2, 3)), np.ones((1, 4)), [[0, 1, np.nan]]):
        with pytest.raises(ValueError, match=r"costs must be finite and of the shape.*\(1, 3\)"):
            credal.minimize_many([0], costs)
    for subsets in ([[0, 2, 1]], [True] * 3, np.ones((2, 4), bool), np.ones((3, 2, 3), bool)):
        with pytest.raises(ValueError, match="subsets must be Booleans"):
            credal.subset_bounds(subsets)
