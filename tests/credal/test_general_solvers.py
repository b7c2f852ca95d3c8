"""A set that defines only the linear minimum gets every measure."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import credal_references as reference
import uqframe as uq


@dataclass(frozen=True, eq=False)
class Hull(uq.CredalSet):
    mean: np.ndarray
    points: np.ndarray

    def minimize(self, cost):
        best = (self.points * cost[:, np.newaxis]).sum(axis=2).argmin(axis=1)
        return self.points[np.arange(len(best)), best]


@pytest.mark.parametrize("classes", [1, 2, 3, 6, 12])
def test_a_plain_hull_agrees_with_the_kernels(classes):
    proba, _ = reference.random_members(0, 30, 4, classes)
    plain = Hull(proba[:, 0], proba)
    compiled = uq.LeviAgent(math.inf).believe(uq.Members(proba))
    assert_allclose(plain.bounds(), compiled.bounds(), atol=1e-12)
    assert_allclose(plain.upper_entropy(), compiled.upper_entropy(), atol=1e-7)
    assert_allclose(plain.lower_entropy(), compiled.lower_entropy(), atol=1e-12)
    assert_allclose(plain.hartley(), compiled.hartley(), rtol=0.03 if classes > 10 else 1e-10)
    assert (plain.class_set() == compiled.class_set()).all()


def test_upper_entropy_leaves_a_mean_on_the_boundary():
    corners = np.eye(4)[np.newaxis, :3]
    assert Hull(corners[:, 0], corners).upper_entropy()[0] == pytest.approx(math.log2(3), abs=1e-7)


def test_a_minimum_that_is_no_distribution_is_refused():
    proba, _ = reference.random_members(0, 3, 4, 3)
    with pytest.raises(ValueError, match=r"sum to 1.*Hull.minimize"):
        Hull(proba[:, 0], 2 * proba).bounds()
