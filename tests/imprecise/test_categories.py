"""Frames with text, categories and pandas' own types."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from uqframe_plugins.imprecise import (
    ImpreciseForestClassifier,
    ImpreciseTreeClassifier,
    ImpreciseTreeRegressor,
)

CASES = {
    "two classes": (ImpreciseTreeClassifier(), 2),
    "three classes": (ImpreciseTreeClassifier(), 3),
    "regression": (ImpreciseTreeRegressor(), 3),
    "forest": (ImpreciseForestClassifier(10, random_state=0), 3),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    """A model, and rows whose target follows the letter, but not in alphabetical order."""
    model, classes = request.param
    random = np.random.default_rng(0)
    codes = random.integers(9, size=900)
    X = pd.DataFrame({"letter": np.array(list("abcdefghi"))[codes], "noise": random.random(900)})
    return clone(model), X, codes % classes


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def test_levels_are_learned_whatever_their_type(case):
    model, X, y = case
    expected = output(model.fit(X, y), X)
    assert (model.predict(X).round() == y).all()
    for dtype in (object, "string", "category", pd.CategoricalDtype(list("zihgfedcba"))):
        typed = X.astype({"letter": dtype})
        np.testing.assert_array_equal(output(model, typed), expected)
        np.testing.assert_array_equal(output(clone(model).fit(typed, y), X), expected)


def test_a_row_does_not_depend_on_the_levels_in_its_batch(case):
    model, X, y = case
    expected = output(model.fit(X, y), X)
    for i in range(10):
        alone = X.iloc[[i]].astype({"letter": "category"})
        np.testing.assert_array_equal(output(model, alone), expected[[i]])


def test_an_unseen_level_counts_as_missing(case):
    model, X, y = case
    model.fit(X, y)
    results = [
        output(model, pd.DataFrame({"letter": [letter], "noise": 0.5}))
        for letter in ("new", None, np.nan, pd.NA)
    ]
    assert all(np.array_equal(result, results[0]) for result in results)
    overall = np.bincount(y) / len(y) if is_classifier(model) else y.mean()
    np.testing.assert_allclose(results[0][0], overall, atol=0.1)


def test_rows_as_lists_and_object_arrays(case):
    model, X, y = case
    expected = output(model.fit(X, y), X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        with pytest.warns(UserWarning, match="valid feature names"):
            np.testing.assert_array_equal(output(model, rows), expected)


@pytest.mark.parametrize("rows_per_id", [1, 2])
def test_a_column_of_ids_does_not_crowd_out_the_signal(case, rows_per_id):
    model, _, y = case
    random = np.random.default_rng(1)
    X = pd.DataFrame({"id": [f"id{i // rows_per_id}" for i in range(900)]})
    X["x"] = y + random.normal(0, 0.5, 900)
    with_ids = clone(model).fit(X[:600], y[:600])
    without = model.fit(X[["x"]][:600], y[:600])
    assert with_ids.feature_importances_[0] < 0.1
    assert with_ids.score(X[600:], y[600:]) > without.score(X[["x"]][600:], y[600:]) - 0.03


def test_many_levels_are_still_used_where_they_matter(case):
    model, _, y = case
    codes = np.random.default_rng(0).integers(90, size=900)
    X, y = pd.DataFrame({"town": codes.astype(str)}), codes % (y.max() + 1)
    assert model.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("classes", [2, 3])
def test_weights_equal_repeated_rows_even_if_a_level_has_none(classes):
    random = np.random.default_rng(classes)
    codes = random.integers(12, size=400)
    X = pd.DataFrame({"level": codes.astype(str), "x": random.random(400)})
    y = (codes + (X["x"] > 0.7) + (random.random(400) < 0.2)).to_numpy() % classes
    weight = random.integers(4, size=400) * (codes != 5)
    copies = np.repeat(np.arange(400), weight)
    for model in (ImpreciseTreeClassifier(), ImpreciseTreeRegressor()):
        expected = output(model.fit(X.iloc[copies], y[copies]), X)
        np.testing.assert_allclose(output(model.fit(X, y, weight), X), expected, atol=1e-9)


def test_an_ordered_category_splits_like_its_positions():
    random = np.random.default_rng(0)
    x = random.random(300)
    y = (3 * x + random.normal(0, 0.3, 300)).clip(0, 2).round()
    X = pd.DataFrame({"band": pd.cut(x, 40)})
    codes = X["band"].cat.codes.to_numpy()[:, None]
    expected = ImpreciseTreeClassifier().fit(codes, y).predict_proba(codes)
    np.testing.assert_array_equal(ImpreciseTreeClassifier().fit(X, y).predict_proba(X), expected)


def test_with_many_classes_a_level_is_split_from_the_rest():
    X = pd.DataFrame({"pet": ["ant"] * 10 + ["bee"] * 30 + ["cat"] * 10})
    model = ImpreciseTreeClassifier(max_depth=1, smoothing=0).fit(X, X["pet"])
    assert model.rules().startswith("pet is bee\n")
    proba = model.predict_proba(pd.DataFrame({"pet": ["ant", "bee", "cat", "dog"]}))
    np.testing.assert_allclose(proba, [[0.5, 0, 0.5], [0, 1, 0], [0.5, 0, 0.5], [0.2, 0.6, 0.2]])


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean", object])
def test_nullable_and_object_columns_of_numbers_are_numbers(dtype):
    x = np.tile([0, 1, 1, np.nan], 20)
    y = np.tile([0, 1, 1, 0], 20)
    X = pd.DataFrame({"x": pd.array([False, True, True, None] * 20, "boolean").astype(dtype)})
    expected = ImpreciseTreeClassifier().fit(x[:, None], y).predict_proba(x[:, None])
    np.testing.assert_array_equal(ImpreciseTreeClassifier().fit(X, y).predict_proba(X), expected)


def test_an_empty_column_and_mixed_labels():
    X = pd.DataFrame({"empty": [None] * 40, "mixed": ["1", 1, 2.5, None] * 10})
    model = ImpreciseTreeClassifier().fit(X, [0, 1, 0, 0] * 10)
    assert model.predict(X[:3].assign(empty=["a", 2, None])).tolist() == [0, 1, 0]


def test_a_column_that_changed_its_type_is_refused():
    X = pd.DataFrame(
        {"zip": ["1", "2"] * 10, "size": np.arange(20), "code": pd.Categorical([1, 2] * 10)}
    )
    model = ImpreciseTreeClassifier().fit(X, [0, 1] * 10)
    for column, value in [("zip", 1), ("code", "1"), ("size", "big"), ("size", pd.Timestamp(0))]:
        with pytest.raises(ValueError, match=f"Column '{column}'.*in training"):
            model.predict(X.assign(**{column: value}))
    np.testing.assert_array_equal(model.predict(X.astype({"code": float})), [0, 1] * 10)


@pytest.mark.parametrize("values", [pd.date_range("2020", periods=4), [1j] * 4, [[1], [2]] * 2])
def test_a_column_of_neither_numbers_nor_labels_is_refused(values):
    with pytest.raises(TypeError, match=r"Column 'odd'.*Convert"):
        ImpreciseTreeClassifier().fit(pd.DataFrame({"odd": values}), [0, 1, 0, 1])
