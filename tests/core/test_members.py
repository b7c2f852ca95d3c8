import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import uqframe as uq

PROBA = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [1.0, 0.0]]])


def test_defaults_follow_from_the_weighted_mean():
    members = uq.Members(PROBA, [1, 3], classes=["no", "yes"])
    assert_allclose(members.point, [[0.375, 0.625], [0.875, 0.125]])
    assert members.prediction.tolist() == ["yes", "no"]
    assert_allclose(uq.BayesianAgent().believe(members).weights, [[0.25, 0.75]] * 2)


def test_the_models_own_point_and_prediction_are_kept():
    members = uq.Members(PROBA, point=[[0.5, 0.5], [0.0, 1.0]], prediction=[1, 0])
    result = uq.quantify(members, measures="probabilistic")
    assert result.to_numpy().tolist() == [[1, 1, 1, 0], [0, 0, 0, 0]]


def test_float32_rounding_is_removed_without_touching_the_input():
    proba = np.random.default_rng(0).dirichlet(np.ones(7), (5, 4)).astype(np.float32).astype(float)
    before = proba.copy()
    assert_allclose(uq.Members(proba).proba.sum(axis=2), 1, atol=1e-12, rtol=0)
    assert (proba == before).all()
    assert proba.flags.writeable


def test_huge_weights_do_not_overflow():
    assert_allclose(uq.Members(PROBA, [1e308, 1e308]).weights, [0.5, 0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"proba": PROBA[0]}, r"shape \(rows, members, classes\)"),
        ({"proba": np.empty((2, 0, 2))}, "at least one"),
        ({"proba": [[[1.5, -0.5]]]}, "negative"),
        ({"proba": [[[np.nan, 0.5]]]}, "NaN"),
        ({"proba": [[[np.inf, 0.5]]]}, "infinity"),
        ({"proba": [[[0.6, 0.5]]]}, "sum to 1.* 1.1"),
        ({"proba": [[["a", "b"]]]}, "array of numbers"),
        ({"weights": [1, 2, 3]}, "weights must have the shape"),
        ({"weights": [1, -1]}, "not negative"),
        ({"weights": [1, np.nan]}, "finite"),
        ({"weights": [[1, 1], [0, 0]]}, "all zero"),
        ({"point": [[0.5, 0.5]]}, "point must have the shape"),
        ({"point": [[0.5, 0.6]] * 2}, "sum in point"),
        ({"prediction": [0]}, "prediction must have the shape"),
        ({"classes": ["a"]}, "classes must have the shape"),
        ({"classes": ["a", "a"]}, "distinct"),
    ],
)
def test_bad_members_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        uq.Members(**{"proba": PROBA} | arguments)


def test_labels_of_mixed_types_stay_as_they_are():
    assert uq.Members(PROBA, classes=[1, "a"]).prediction.tolist() == [1, 1]


def test_unpickled_members_are_still_read_only():
    assert not pickle.loads(pickle.dumps(uq.Members(PROBA), protocol=4)).proba.flags.writeable
