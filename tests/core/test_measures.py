import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import credal_references as reference
import uqframe as uq

REGISTRY = uq.Registry.discover()
MEASURES = [
    entry.name
    for entry in REGISTRY.entries("measure")
    if entry.builtin and not entry.item.reads.numeric
]
PROBA, WEIGHTS = reference.random_members(0, 12, 7, 4, weighted=True)
MEMBERS = uq.Members(PROBA, WEIGHTS)


def test_each_formula():
    result = uq.quantify(MEMBERS, measures=MEASURES)
    for row, (p, w) in enumerate(zip(PROBA, WEIGHTS, strict=True)):
        q = np.average(p, axis=0, weights=w)
        expected = {
            "entropy": stats.entropy(q, base=2),
            "least_confidence": 1 - max(q),
            "error_probability": 1 - max(q),
            "margin": 1 - sorted(q)[-1] + sorted(q)[-2],
            "predictive_entropy": stats.entropy(q, base=2),
            "expected_entropy": np.average(stats.entropy(p, base=2, axis=1), weights=w),
            "mutual_information": np.average([stats.entropy(m, q, base=2) for m in p], weights=w),
            "gini": sum(q * (1 - q)),
            "expected_gini": np.average((p * (1 - p)).sum(axis=1), weights=w),
            "variance": np.trace(np.cov(p.T, aweights=w, ddof=0)),
        }
        assert_allclose(result.loc[row, list(expected)], list(expected.values()), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("bayes", ["predictive_entropy", "expected_entropy", "mutual_information"]),
        ("levi-gh", ["upper_entropy", "hartley_residual", "hartley"]),
        ("levi-ent", ["upper_entropy", "lower_entropy", "entropy_gap"]),
        ("levi", ["upper_entropy", "lower_entropy", "hartley"]),
        ("brier", ["gini", "expected_gini", "variance"]),
    ],
)
def test_decompositions(name, parts):
    result = uq.quantify(MEMBERS, measures=name)
    assert list(result) == ["prediction", "total", "aleatoric", "epistemic"]
    assert (result.to_numpy() == uq.quantify(MEMBERS, measures=parts).to_numpy()).all()
    adds_up = np.allclose(result["total"], result["aleatoric"] + result["epistemic"], atol=1e-12)
    assert adds_up == (name != "levi")


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_certain_members_that_disagree(classes):
    result = uq.quantify(uq.Members([np.eye(classes)]), measures=MEASURES).iloc[0]
    assert result["mutual_information"] == pytest.approx(math.log2(classes))
    assert result["expected_entropy"] == result["expected_gini"] == 0
    assert not np.signbit(result[MEASURES].to_numpy(float)).any()


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 4), (300, 2), (300, 3), (20, 12)])
def test_members_that_never_disagree_give_zero_and_a_warning(shape):
    members, classes = shape
    proba = np.repeat(reference.random_members(1, 6, 1, classes)[0], members, axis=1)
    with pytest.warns(uq.UncertaintyWarning, match="never disagree") as caught:
        result = uq.quantify(uq.Members(proba), measures=MEASURES)
    assert (result[["mutual_information", "variance", "hartley", "entropy_gap"]] == 0).all(
        axis=None
    )
    assert [warning.filename for warning in caught] == [__file__]


def test_a_measure_is_computed_once_per_block_for_all_its_users():
    calls = []

    @uq.measure(reads=uq.Mixture)
    def dear(belief):
        calls.append(len(belief.mean))
        belief.note("dear is a guess.")
        return belief.mean[:, 0]

    @uq.measure(reads=uq.Mixture)
    def doubled(belief):
        return 2 * dear(belief)

    result = uq.quantify(MEMBERS, measures=[doubled, dear])
    assert calls == [12]
    assert (result["doubled"] == 2 * result["dear"]).all()
    assert result.attrs["notes"] == ["dear is a guess."]


def test_a_measure_cannot_spoil_the_next_ones_input():
    @uq.measure(reads=uq.Mixture)
    def vandal(belief):
        belief.proba[:] = 0

    with pytest.raises(ValueError, match="read-only"):
        uq.quantify(MEMBERS, measures=[vandal, "variance"])
