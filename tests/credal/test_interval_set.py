import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

import credal_references as reference
import uqframe as uq
from uqframe.testing import check_agent, check_credal_set


def test_worked_values():
    members = uq.Members([[[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.5, 0.1, 0.4]]])
    result = uq.quantify(members, measures="levi", agent="interval")
    assert result["total"][0] == pytest.approx(math.log2(3), abs=1e-12)
    assert result["aleatoric"][0] == pytest.approx(reference.entropy([0.7, 0.2, 0.1]), abs=1e-12)
    assert result.attrs["notes"] == []


def test_levi_stays_the_default():
    members = uq.Members(reference.random_members(0, 5, 6, 3)[0])
    default, levi, interval = (
        uq.quantify(members, measures="hartley", agent=agent)["hartley"]
        for agent in (None, "levi", "interval")
    )
    assert default.equals(levi)
    assert (interval > levi).all()


@pytest.mark.parametrize("trim", [0, 0.1, 0.3, 0.49])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("members", "classes"), [(1, 3), (4, 1), (5, 2), (10, 3), (20, 6)])
def test_against_every_vertex(members, classes, weighted, trim):
    proba, _ = reference.random_members(members, 8, members, classes, concentration=0.7)
    proba[0] = np.eye(classes)[proba[0].argmax(axis=1)]  # exact zeros and ones, and ties
    proba[1, members // 2 :] = proba[1, 0]
    generator = np.random.default_rng(1)
    weights = generator.integers(1, 5 if weighted else 2, (8, members))
    weights[2, 1::3] = 0
    credal = uq.IntervalAgent(trim).believe(uq.Members(proba, weights))
    cost = generator.normal(size=(8, classes))
    for row in range(len(proba)):
        ends = reference.trimmed_range(proba[row], weights[row], trim)
        points = reference.interval_vertices(*ends)
        hartley = reference.hartley_by_mobius(
            lambda subset, points=points: points[:, subset].sum(axis=1).min(), classes
        )
        found, expected = zip(
            (credal.minimize(cost)[row] @ cost[row], (points @ cost[row]).min()),
            (credal.hartley()[row], hartley),
            (credal.lower_entropy()[row], reference.entropy(points).min()),
            (
                credal.upper_entropy()[row],
                reference.entropy(reference.flattest_by_bisection(*ends)),
            ),
            strict=True,
        )
        assert_allclose(found, expected, atol=1e-9, rtol=0)
        assert_allclose(credal.bounds()[0][row], points.min(axis=0), atol=1e-9, rtol=0)
        assert_allclose(credal.bounds()[1][row], points.max(axis=0), atol=1e-9, rtol=0)
        leads = (points[:, :, np.newaxis] - points[:, np.newaxis, :]).min(axis=0)
        assert credal.class_set()[row].tolist() == (~(leads > 1e-12).any(axis=0)).tolist()


@pytest.mark.parametrize("concentration", [0.2, 3, 100])
@pytest.mark.parametrize(("classes", "rows"), [(9, 40), (12, 6), (16, 1), (17, 1)])
def test_lower_entropy_is_exact_up_to_sixteen_classes_and_noted_above(classes, rows, concentration):
    proba, _ = reference.random_members(2, rows, 4, classes, concentration=concentration)
    result = uq.quantify(uq.Members(proba), measures="lower_entropy", agent="interval")
    exact = [
        reference.entropy(reference.interval_vertices(p.min(0), p.max(0))).min() for p in proba
    ]
    error = result["lower_entropy"] - exact
    assert error.min() > -1e-9
    assert error.max() < (1e-9 if classes <= 16 else 1e-3)
    assert ["above 16 classes" in note for note in result.attrs["notes"]] == [True] * (classes > 16)


@pytest.mark.parametrize("classes", [16, 60])
def test_classes_that_are_all_alike(classes):
    top = 1 / (classes / 2 - 0.5)
    proba = [
        np.roll([top] * (classes // 2 - 1) + [top / 2] + [0] * (classes // 2), k)
        for k in range(classes)
    ]
    credal = uq.IntervalAgent().believe(uq.Members([proba]))
    assert credal.lower_entropy()[0] == pytest.approx(reference.entropy(proba[0]), abs=1e-9)
    assert credal.upper_entropy()[0] == pytest.approx(math.log2(classes), abs=1e-9)


@pytest.mark.parametrize("likelihood", ["per-row", "joint"])
def test_data_decides_whom_the_trim_drops(likelihood):
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(10, max_depth=2, max_features=1, random_state=0).fit(X, y)
    agent = uq.IntervalAgent(0.2, likelihood)
    informed = uq.compose(forest, agent=agent, data=(X[::15], y[::15]))
    members = informed.members(X)
    by_hand = uq.Members(members.proba, members.posterior(likelihood))
    assert_allclose(informed.bounds(X), np.hstack(agent.believe(by_hand).bounds()), atol=1e-12)
    assert not np.allclose(informed.bounds(X), uq.compose(forest, agent=agent).bounds(X))


@pytest.mark.parametrize("trim", [0, 0.25])
def test_the_contracts(trim):
    check_agent(uq.IntervalAgent(trim))
    check_credal_set(uq.IntervalAgent(trim).believe)


def test_a_stored_set_names_no_private_module():
    credal = uq.IntervalAgent().believe(uq.Members(reference.random_members(3, 4, 5, 4)[0]))
    expected = credal.lower_entropy()
    saved = pickle.dumps(credal)
    assert b"_interval" not in saved
    assert_allclose(pickle.loads(saved).lower_entropy(), expected, atol=0)


@pytest.mark.parametrize(
    ("trim", "error"),
    [(-0.1, ValueError), (0.5, ValueError), (math.nan, ValueError), ("0", TypeError)],
)
def test_a_bad_trim_is_refused(trim, error):
    with pytest.raises(error, match=r"trim.*under 0\.5"):
        uq.IntervalAgent(trim)
