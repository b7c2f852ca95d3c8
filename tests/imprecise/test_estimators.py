"""The estimators as scikit-learn's users meet them, with bad and awkward input."""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    parametrize_with_checks,
)

from uqframe_plugins.imprecise import (
    ImpreciseForestClassifier,
    ImpreciseTreeClassifier,
    ImpreciseTreeRegressor,
    _structure,
)

MODELS = [
    ImpreciseTreeClassifier(),
    ImpreciseTreeRegressor(),
    ImpreciseForestClassifier(5, random_state=0),
]
X, y = make_classification(300, 4, n_informative=3, n_redundant=0, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def output(model, X):
    return model.predict_proba(X)[:, -1] if is_classifier(model) else model.predict(X)


def excused(model):
    """As scikit-learn's own random forest is."""
    reason = "A bootstrap sample of weighted rows is not one of repeated rows."
    is_forest = isinstance(model, ImpreciseForestClassifier)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if is_forest else {}


@parametrize_with_checks(MODELS, expected_failed_checks=excused)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check is skipped
    check(estimator)


def test_named_columns_are_matched_by_name(model):
    model.fit(FRAME, y)
    assert model.feature_names_in_.tolist() == list(FRAME)
    for rows in FRAME.iloc[:, ::-1], FRAME.assign(extra="x"):
        np.testing.assert_array_equal(model.predict(rows), model.predict(FRAME))
    with pytest.warns(UserWarning, match="valid feature names"):
        model.predict(FRAME.to_numpy())


def test_grid_search_over_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), model)
    depth = f"{pipeline.steps[-1][0]}__max_depth"
    search = GridSearchCV(pipeline, {depth: [1, 6]}, cv=3).fit(FRAME, y)
    assert search.best_params_ == {depth: 6}
    assert np.mean(search.predict(FRAME).round() == y) > 0.85


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("neighbors", -1),
        ("neighbors", 1.5),
        ("max_depth", 0),
        ("min_leaf_weight", 0),
        ("min_gain", np.nan),
        ("smoothing", 1e308),
        ("criterion", "gini"),
        ("aggregate", "mode"),
        ("n_estimators", 0),
        ("max_features", 1.5),
        ("tree_weights", True),
    ],
)
def test_bad_parameters_are_named(name, value):
    for model in (model for model in MODELS if name in model.get_params()):
        with pytest.raises(ValueError, match=f"The '{name}' parameter"):
            clone(model).set_params(**{name: value}).fit(X, y)


def test_a_bad_parameter_set_after_fitting_is_refused(model):
    with pytest.raises(ValueError, match="'aggregate' parameter"):
        model.fit(X, y).set_params(aggregate="mode").predict(X)


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
def test_infinity_is_refused(model, table):
    bad = table(np.where(np.arange(4) == 2, -np.inf, X))
    with pytest.raises(ValueError, match=r"contains infinity, in column '.?2'"):
        model.fit(bad, y)
    with pytest.raises(ValueError, match="contains infinity"):
        model.fit(table(X), y).predict(bad)


@pytest.mark.parametrize("frame", [FRAME, pd.DataFrame(X)], ids=["names", "numbers"])
def test_wrong_columns_are_refused(model, frame):
    model.fit(frame, y)
    extra = frame.copy()
    extra[frame.columns[-1] * 2] = 0
    numbered = [] if frame is FRAME else [frame.iloc[:, ::-1], extra]
    for wrong in (frame.iloc[:, :3], *numbered):
        with pytest.raises(ValueError, match=r"feature|numbered columns"):
            model.predict(wrong)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, 1e200])
def test_bad_weights_are_refused(model, bad):
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, y, np.r_[bad, np.ones(299)])


def test_weights_that_sum_to_one_get_a_warning(model):
    with pytest.warns(UserWarning, match="scale the weights") as caught:
        model.fit(X, y, np.full(300, 1 / 300))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("labels", [[None, "a"], [np.nan, "a"], [pd.NA, "a"], [np.nan, 1]])
def test_missing_labels_are_refused(labels):
    with pytest.raises(ValueError, match="y contains"):
        ImpreciseTreeClassifier().fit(X, pd.Series(labels * 150, dtype=object))


@pytest.mark.parametrize(
    ("dtype", "pair"), [("Int64", [2**60, 2**60 + 1]), ("boolean", [False, True])]
)
def test_nullable_labels_keep_their_values_and_type(dtype, pair):
    classes = ImpreciseTreeClassifier().fit(X, pd.Series(pair * 150, dtype=dtype)).classes_
    np.testing.assert_array_equal(classes, np.array(pair), strict=True)


def test_a_failed_fit_keeps_the_last_one(model):
    expected = output(model.fit(FRAME, y), FRAME)
    with pytest.raises(ValueError, match="infinity"):
        model.fit([[np.inf], [0]], [5, 6])
    np.testing.assert_array_equal(output(model, FRAME), expected)


def test_an_unfitted_tree_says_so():
    tree = ImpreciseTreeClassifier()
    for call in (tree.rules, tree.get_depth, lambda: tree.spread(X), lambda: tree.plot(X)):
        with pytest.raises(NotFittedError):
            call()


@pytest.mark.parametrize("constant", [1.0, np.nan])
def test_constant_features_give_the_overall_mean(model, constant):
    model.fit(np.full((300, 3), constant), y)
    np.testing.assert_allclose(output(model, X[:, :3]), y.mean(), atol=0.05)
    np.testing.assert_array_equal(model.feature_importances_, np.zeros(3))


@pytest.mark.parametrize("rows", [1, 300])
def test_one_class(model, rows):
    model.fit(X[:rows], np.full(rows, 7))
    assert (model.predict(X) == 7).all()
    assert not model.spread(X).any()


def test_duplicated_rows_with_both_labels(model):
    model.fit(
        np.repeat([[0.0], [1.0]], 2000, axis=0), np.repeat([0, 1, 0, 1], [1500, 500, 500, 1500])
    )
    np.testing.assert_allclose(output(model, [[0], [1]]), [0.25, 0.75], atol=0.02)


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (1.7e308, 1.79e308), (0.0, 5e-324)])
def test_the_closest_and_largest_values_are_told_apart(model, pair):
    x = np.repeat(pair, 20)[:, None]
    assert (model.fit(x, np.repeat([0, 1], 20)).predict(x[[0, -1]]) == [0, 1]).all()


def test_rows_that_are_mostly_missing_are_not_copied_without_end():
    random = np.random.default_rng(0)
    gappy = np.where(random.random((1000, 10)) < 0.8, np.nan, random.random((1000, 10)))
    model = ImpreciseTreeClassifier(min_gain=0, min_leaf_weight=1e-9, neighbors=10**9)
    model.fit(gappy[:100], random.integers(2, size=100))
    assert model.get_n_leaves() <= 100 * 100
    np.testing.assert_allclose(model.leaf_weights(gappy).sum(axis=1), 1)


@pytest.fixture(scope="module")
def chain():
    """Alternating labels peel off one row at a time."""
    x = np.arange(1500.0)
    model = ImpreciseTreeClassifier(neighbors=0, min_gain=0, min_leaf_weight=1)
    return model.fit(np.c_[x, x], x % 2)


def test_a_tree_deeper_than_pythons_stack(chain):
    from matplotlib.figure import Figure

    rows = np.tile(np.arange(1500.0)[:, None], 2)
    assert chain.get_depth() == 1499 > sys.getrecursionlimit()
    assert (pickle.loads(pickle.dumps(chain)).predict(rows) == rows[:, 0] % 2).all()
    assert chain.rules(max_depth=None).count("leaf") == 1500
    ax = chain.plot(rows, max_depth=None, ax=Figure().subplots())
    assert len(ax.findobj(lambda artist: artist.get_gid() == "splits")[0].get_segments()) == 1499


def test_missing_rows_reach_every_leaf_without_listing_them(chain, monkeypatch):
    missing = np.full((2000, 2), np.nan)
    np.testing.assert_allclose(chain.leaf_weights(missing[:1]).toarray(), 1 / 1500)
    tracemalloc.start()
    proba = chain.predict_proba(missing)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(proba, 0.5)
    assert peak < 1e6

    monkeypatch.setattr(_structure, "_LISTED_LIMIT", 10**6)
    with pytest.raises(ValueError, match=r"3,000,000 leaves.*fewer rows"):
        chain.leaf_weights(missing)


@pytest.mark.parametrize("tree_weights", ["equal", "spread"])
def test_a_forest_is_the_weighted_mean_of_its_trees(tree_weights):
    forest = ImpreciseForestClassifier(7, tree_weights=tree_weights, aggregate="median")
    trees = forest.set_params(random_state=0).fit(FRAME, y).estimators_
    proba = np.array([tree.predict_proba(FRAME) for tree in trees])
    spread = np.array([tree.spread(FRAME) for tree in trees])
    weights = 1 / (0.1 + spread) if tree_weights == "spread" else np.ones_like(spread)
    weights /= weights.sum(axis=0)
    mean = np.einsum("tr,trk->rk", weights, proba)
    np.testing.assert_allclose(forest.predict_proba(FRAME), mean, atol=1e-12)
    variance = np.einsum("tr,trk->r", weights, (proba - mean) ** 2)
    np.testing.assert_allclose(forest.spread(FRAME), variance, atol=1e-12)
    importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    np.testing.assert_allclose(forest.feature_importances_, importances)
    assert len({tree.rules() for tree in trees}) == 7


def test_a_forest_depends_on_its_seed_but_not_on_threads_or_batches():
    def fitted(**options):
        return ImpreciseForestClassifier(20, tree_weights="spread", **options).fit(X, y)

    rows = np.random.default_rng(0).normal(size=(900, 4))
    one, three = fitted(random_state=0), fitted(random_state=0, n_jobs=3)
    for method in ("predict_proba", "spread"):
        expected = getattr(one, method)(rows)
        np.testing.assert_array_equal(getattr(three, method)(rows), expected)
        for i in range(20):
            np.testing.assert_array_equal(getattr(three, method)(rows[[i]]), expected[[i]])
    assert not np.allclose(fitted(random_state=1).spread(rows), one.spread(rows))


@pytest.mark.parametrize(
    ("max_features", "drawn"), [("sqrt", 5), ("log2", 4), (2, 2), (0.4, 10), (99, 25), (None, 25)]
)
def test_each_node_draws_its_share_of_features(max_features, drawn):
    rows = np.random.default_rng(0).normal(size=(40, 25))
    forest = ImpreciseForestClassifier(400, max_depth=1, max_features=max_features, random_state=0)
    forest.fit(rows, rows[:, 7] > 0)
    share = np.mean([tree.rules().startswith("x7 ") for tree in forest.estimators_])
    assert share == pytest.approx(drawn / 25, abs=0.05)


def test_constant_features_do_not_use_up_a_forests_draws():
    rows = np.c_[np.zeros((300, 30)), y]
    forest = ImpreciseForestClassifier(10, max_features=1, random_state=0).fit(rows, y)
    np.testing.assert_array_equal(forest.predict_proba(rows)[:, 1], y)


def test_a_forest_ignores_rows_of_no_weight():
    forest = ImpreciseForestClassifier(5, random_state=0)
    expected = forest.fit(X[100:], y[100:]).predict_proba(X)
    np.testing.assert_array_equal(
        forest.fit(X, y, np.arange(300) >= 100).predict_proba(X), expected
    )
