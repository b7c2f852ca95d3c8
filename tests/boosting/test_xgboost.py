import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from scipy.special import expit

import uqframe as uq
from boosting.common import (
    REGISTRY,
    assert_margins,
    assert_reproduces,
    assert_same_members,
    at_thresholds,
    logit,
    mixed,
    notes,
    problem,
    xgb,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(dart|gblinear|XGBRFClassifier).*is deprecated")

DART = {"booster": "dart", "rate_drop": 0.5}
VERSION = tuple(map(int, xgboost.__version__.split(".")[:2]))


def train(X, y, rounds=5, obj=None, **params):
    return xgboost.train({"nthread": 1, **params}, xgboost.DMatrix(X, y), rounds, obj=obj)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tree_method": "exact"},
        {"tree_method": "exact", "gamma": 3, "max_depth": 6},  # pruning leaves deleted nodes
        {"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0},
        {"base_score": 0.2},
        {"n_estimators": 1},
        {"min_child_weight": 1e6},  # no tree splits
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"multi_strategy": "multi_output_tree"},
        DART,
    ],
    ids=str,
)
def test_probabilities_margins_and_leaves_are_the_models(options, classes):
    X, y = problem(classes, gaps=0.1)
    model = xgb(**options).fit(X, y)
    assert_reproduces(model, X)
    outputs, _ = assert_margins(model, X, model.predict(X, output_margin=True))
    assert outputs.shape[1] == model.n_estimators
    leaves = uq.compose(model).ensemble.leaves(X)
    np.testing.assert_array_equal(leaves, model.apply(X).reshape(len(X), -1))


def test_class_weights():
    X, y = problem()
    assert_reproduces(xgb(scale_pos_weight=7).fit(X, y), X)


def test_the_intercept_is_counted_once_and_in_no_round():
    X, y = problem()
    model = xgb(base_score=0.2).fit(X, y)
    outputs, intercept = uq.compose(model).ensemble.tree_outputs(X)
    np.testing.assert_allclose(expit(intercept), [0.2], atol=1e-6)
    third = model.predict(X, output_margin=True, iteration_range=(2, 3))
    np.testing.assert_allclose(outputs[:, 2, 0] + intercept, third, atol=1e-6)


def test_a_scalar_base_score_from_an_older_file():
    X, y = problem()
    saved = train(X, y, objective="binary:logistic", base_score=0.25).save_raw("json")
    older = xgboost.Booster(model_file=saved.replace(b'"[2.5E-1]"', b'"2.5E-1"'))
    assert b'"[2.5E-1]"' in saved
    assert_reproduces(older, X, older.inplace_predict(X))


def test_a_base_margin_is_left_out_as_predict_proba_leaves_it_out():
    X, y = problem()
    model = xgb().fit(X, y, base_margin=X[:, 0])
    assert_reproduces(model, X)
    with pytest.raises(TypeError, match="got DMatrix"):
        uq.quantify(model, xgboost.DMatrix(X, base_margin=X[:, 0]))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"num_parallel_tree": 2, "subsample": 0.8}], ids=str)
def test_the_wrapper_stops_at_the_best_iteration_and_its_booster_does_not(classes, options):
    X, y = problem(classes)
    model = xgb(n_estimators=60, learning_rate=0.9, early_stopping_rounds=5, **options)
    booster = model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=0).get_booster()
    best = assert_reproduces(model, X)
    assert_reproduces(model, sparse.csr_matrix(X))
    last = assert_reproduces(booster, X, booster.predict(xgboost.DMatrix(X)))
    assert abs(best.point - last.point).max() > 0.05


@pytest.mark.parametrize("classes", [2, 3])
def test_a_forest_has_one_member_per_tree(classes):
    X, y = problem(classes)
    model = xgboost.XGBRFClassifier(n_estimators=5, max_depth=3, n_jobs=1).fit(X, y)
    members = assert_reproduces(model, X)
    assert_reproduces(model, sparse.csr_matrix(X))
    _, intercept = assert_margins(model, X, model.predict(X, output_margin=True))
    table = model.get_booster().trees_to_dataframe().set_index(["Tree", "Node"])["Gain"]
    reached = [table[tree][nodes].to_numpy() for tree, nodes in enumerate(model.apply(X).T)]
    margins = intercept + 5 * np.reshape(reached, (-1, 5, len(X))).T
    if classes == 2:
        np.testing.assert_allclose(logit(members), margins[:, :, 0], atol=1e-5)
    else:
        expected = np.exp(margins) / np.exp(margins).sum(axis=2, keepdims=True)
        np.testing.assert_allclose(members.proba, expected, atol=1e-5)
    assert "each member is one tree" in notes(model, X)
    assert "does not apply" in notes(
        model, X, adapter=REGISTRY.adapter("xgboost", members="virtual")
    )


def test_dart_has_no_virtual_members():
    X, y = problem()
    with pytest.raises(uq.UnsupportedModelError, match="dart"):
        uq.compose(xgb(**DART).fit(X, y), adapter=REGISTRY.adapter("xgboost", members="virtual"))


def test_softmax_gives_probabilities_though_the_booster_gives_labels():
    X, y = problem(3)
    model = xgb(objective="multi:softmax").fit(X, y)
    assert_reproduces(model, X)
    assert_reproduces(model.get_booster(), X, model.predict_proba(X))


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_reloaded_model_has_the_same_members(tmp_path, suffix, classes):
    X, y = mixed(classes)
    model = xgb(learning_rate=0.05, reg_lambda=9, enable_categorical=True).fit(X, y)
    path = tmp_path / f"model.{suffix}"
    model.save_model(path)
    reloaded = xgboost.XGBClassifier()
    reloaded.load_model(path)
    members = assert_reproduces(model, X)
    for twin in (reloaded, xgboost.Booster(model_file=path)):
        assert_same_members(uq.compose(twin).members(X), members)


def test_values_on_and_beside_thresholds():
    X, y = problem()
    model = xgb().fit(X, y)
    splits = model.get_booster().trees_to_dataframe().query("Feature != 'Leaf'")
    pairs = zip(splits["Feature"].str[1:].astype(int), splits["Split"], strict=True)
    assert_reproduces(model, at_thresholds(X, pairs, np.float32))


@pytest.mark.parametrize("missing", [-999.1, 0.0, np.inf])
def test_the_models_own_missing_value(missing):
    X, y = problem()
    X[(y == 1) & (X[:, 3] > 0), 0] = missing
    model = xgb(missing=missing).fit(X, y)
    X[:5, 0] = np.nan
    given = X.copy()
    assert_reproduces(model, X)
    assert_reproduces(model, sparse.csr_matrix(X))
    np.testing.assert_array_equal(X, given)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
def test_absent_sparse_entries_are_missing_and_not_zero(form):
    X, y = problem(3, gaps=0.3)
    thin = form(np.nan_to_num(X))
    model = xgb().fit(thin, y)
    members = assert_reproduces(model, thin)
    assert_same_members(members, uq.compose(model).members(X))
    assert abs(members.point - model.predict_proba(thin.toarray())).max() > 0.05


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300])
def test_infinity_is_refused(form, value):
    X, y = problem()
    model = xgb().fit(X, y)
    X[7, 2] = value
    with pytest.raises(ValueError, match="Column 2 of X holds infinity"):
        uq.quantify(model, form(X))


class TestCategories:
    @pytest.fixture(params=[1, 8], ids=["partition", "one-hot"])
    def fitted(self, request):
        X, y = mixed(3)
        return xgb(enable_categorical=True, max_cat_to_onehot=request.param).fit(X, y), X

    def test_frames_and_raw_codes(self, fitted):
        model, X = fitted
        members = assert_reproduces(model, X)
        raw = X.assign(color=X["color"].cat.codes.replace(-1, np.nan), size=X["size"].cat.codes)
        assert_same_members(uq.compose(model).members(raw.to_numpy(float)), members)

    def test_unseen_ones_are_refused_only_where_a_row_has_one(self, fitted):
        model, X = fitted
        wider = X.assign(color=X["color"].cat.add_categories("pink"))
        assert_same_members(uq.compose(model).members(wider), uq.compose(model).members(X))
        wider.loc[3, "color"] = "pink"
        with pytest.raises(ValueError, match=r"'color'.*never saw: \['pink'\]"):
            uq.quantify(model, wider)

    def test_numbers_in_place_of_categories_are_refused(self, fitted):
        model, X = fitted
        with pytest.raises(ValueError, match=r"'size'.*was categorical"):
            uq.quantify(model, X.astype({"size": int}))

    def test_a_sliced_booster_is_refused_where_it_lost_them(self, fitted):
        model, X = fitted
        sliced = model.get_booster()[:3]
        if b'"enc":[]' in sliced.save_raw("json"):
            with pytest.raises(ValueError, match="does not record the categories"):
                uq.quantify(sliced, X)
        else:
            assert_reproduces(sliced, X, model.predict_proba(X, iteration_range=(0, 3)))

    def test_names_that_are_not_ascii(self):
        X, y = mixed()
        model = xgb(enable_categorical=True)
        expected = model.fit(X, y).predict_proba(X)
        X["color"] = X["color"].cat.rename_categories(["rød", "l'été", "緑", "l'серый"])
        assert_reproduces(model.fit(X, y), X, expected)
        text = X.astype({"color": object})
        if VERSION >= (3, 4):
            assert_reproduces(model, text, expected)
        else:
            with pytest.raises(ValueError, match="not ASCII"):
                uq.quantify(model, text)


def test_columns_of_a_multiindex():
    X, y = problem()
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["p", "q"], ["r", "s"]]))
    assert_reproduces(xgb().fit(frame, y), frame)


def squared_error(truth, margin):
    return margin - truth, np.ones_like(margin)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda X, y: xgb(objective="binary:logitraw").fit(X, y), "logitraw"),
        (lambda X, y: xgb(objective="binary:hinge").fit(X, y), "hinge"),
        (lambda X, y: xgb(objective=squared_error).fit(X, y), "'custom'"),
        (lambda X, y: xgb(booster="gblinear", max_depth=None).fit(X, y), "gblinear"),
        (lambda X, y: xgb().fit(X, np.column_stack([y, 1 - y])), "multilabel"),
        (lambda X, y: xgboost.XGBRanker(n_estimators=2).fit(X, y, group=[len(y)]), "rank:"),
        (lambda X, y: xgb(objective="reg:squarederror").fit(X, y), "reg:squarederror"),
        (lambda X, y: xgb(n_estimators=0).fit(X, y), "no trees"),
        (lambda X, y: xgboost.Booster(), "not fitted"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(make, reason):
    model = make(*problem())
    with pytest.raises(uq.UnsupportedModelError, match=reason):
        uq.compose(model)
