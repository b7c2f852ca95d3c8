import pickle
import tracemalloc

import numpy as np
import pytest

import uqframe as uq
from boosting.common import (
    BOOSTERS,
    REGISTRY,
    assert_reproduces,
    assert_same_members,
    lgbm,
    logit,
    notes,
    problem,
    xgb,
)
from uqframe_plugins.boosting import constructions, ensemble

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def members_of(model, X, name):
    return uq.compose(model, adapter=REGISTRY.adapter("lightgbm", members=name)).members(X)


def lightgbm_hessians(model, X):
    """(rows, trees): the hessian sum of the leaf that each row reaches."""
    table = model.booster_.trees_to_dataframe().set_index("node_index")["weight"]
    reached = model.predict(X, pred_leaf=True)
    return np.array([[table[f"{t}-L{leaf}"] for t, leaf in enumerate(row)] for row in reached])


def xgboost_hessians(model, X):
    table = model.get_booster().trees_to_dataframe().set_index(["Tree", "Node"])["Cover"]
    return np.transpose([table[tree][nodes] for tree, nodes in enumerate(model.apply(X).T)])


@pytest.mark.parametrize("pool", [None, 5000], ids=["own draws", "shared draws"])
@pytest.mark.parametrize(("make", "hessians"), [(lgbm, lightgbm_hessians), (xgb, xgboost_hessians)])
def test_leaf_noise_comes_in_pairs_with_the_stated_variance(make, hessians, pool, monkeypatch):
    if pool:
        monkeypatch.setattr(constructions, "_MOST_DRAWS", pool)
    X, y = problem()
    model = make(n_estimators=60, learning_rate=0.1).fit(X, y)
    quantifier = uq.compose(model)
    assert (len(quantifier.ensemble.construction.draws) < 5100) == bool(pool)
    members = quantifier.members(X)
    noise = logit(members) - np.log(members.point[:, 1:] / members.point[:, :1])
    assert noise.shape[1] == 50
    np.testing.assert_allclose(noise[:, :25], -noise[:, 25:], atol=1e-9)
    variance = (1 / (60 * (hessians(model, X) + 1))).sum(axis=1)
    assert np.mean(noise**2 / variance[:, np.newaxis]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("options", [{}, {"multi_strategy": "multi_output_tree"}], ids=str)
def test_each_class_has_noise_of_its_own(options):
    X, y = problem(3)
    members = uq.compose(xgb(**options).fit(X, y)).members(X)
    shifts = np.log(members.proba[0] / members.point[0])
    assert np.linalg.matrix_rank(shifts - shifts.mean(axis=1, keepdims=True), tol=1e-3) == 2


def test_weights_count_as_repeated_rows():
    X, y = problem()
    light, heavy = (xgb().fit(X, y, sample_weight=np.full(len(y), w)) for w in (1, 100))
    assert_reproduces(heavy, X)
    assert logit(uq.compose(heavy).members(X)).std(axis=1).mean() < (
        logit(uq.compose(light).members(X)).std(axis=1).mean() / 3
    )


def test_trees_of_one_leaf_get_no_noise():
    X, y = problem()
    with pytest.warns(uq.UncertaintyWarning, match="never disagree"):
        uq.quantify(xgb(min_child_weight=1e6).fit(X, y), X)


@pytest.mark.parametrize(("rounds", "ends"), [(40, range(22, 41, 2)), (7, [5, 6, 7])])
def test_virtual_members_are_the_earlier_models(rounds, ends):
    X, y = problem(3)
    model = lgbm(n_estimators=rounds).fit(X, y)
    earlier = np.stack([model.predict_proba(X, num_iteration=end) for end in ends], axis=1)
    np.testing.assert_allclose(members_of(model, X, "virtual").proba, earlier, atol=1e-12)


def test_virtual_members_need_a_few_rounds():
    X, y = problem()
    with pytest.raises(uq.UnsupportedModelError, match="at least 4 rounds"):
        members_of(lgbm(n_estimators=3).fit(X, y), X, "virtual")


def test_bootstrap_members_reweigh_the_rounds_but_not_the_intercept():
    X, y = problem()
    model = lgbm().fit(X, y)
    outputs, intercept = uq.compose(model).ensemble.tree_outputs(X)
    margins = logit(members_of(model, X, "bootstrap")) - intercept
    weights = np.linalg.lstsq(outputs[:, :, 0], margins)[0]
    np.testing.assert_allclose(outputs[:, :, 0] @ weights, margins, atol=1e-9)
    np.testing.assert_allclose(weights.sum(axis=0), np.full(50, 8.0))
    assert weights.min() > 0
    assert weights.var() == pytest.approx(7 / 9, rel=0.25)  # that of 8 times a flat Dirichlet


@pytest.mark.parametrize("name", ["leaf-noise", "virtual", "bootstrap"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "gradient-boosting"])
def test_a_construction_is_named_and_works_in_parts(library, name, monkeypatch):
    X, y = problem(3)
    model, adapter = BOOSTERS[library]().fit(X, y), REGISTRY.adapter(library, members=name)
    whole = assert_reproduces(model, X, adapter=adapter)
    assert f"'{name}'" in notes(model, X, adapter=adapter)
    assert "heuristic" in notes(model, X, adapter=adapter)
    monkeypatch.setattr(ensemble, "_PART_VALUES", 1)
    twin = pickle.loads(pickle.dumps(uq.compose(model, adapter=adapter)))
    assert_same_members(twin.members(X), whole)


def test_an_unknown_construction():
    with pytest.raises(ValueError, match="'leaf-noise', 'virtual' or 'bootstrap'; got 'noise'"):
        REGISTRY.adapter("xgboost", members="noise")


@pytest.mark.parametrize("name", ["leaf-noise", "bootstrap"])
def test_memory_does_not_grow_with_rows_times_trees(name, monkeypatch):
    X, y = problem()
    model = lgbm(n_estimators=400, num_leaves=2).fit(X, y)
    monkeypatch.setattr(ensemble, "_PART_VALUES", 2**15)
    bound = uq.compose(model, adapter=REGISTRY.adapter("lightgbm", members=name)).ensemble
    rows = np.tile(X, (10, 1))
    bound.members(X)
    tracemalloc.start()
    result = bound.members(rows).proba.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * result
