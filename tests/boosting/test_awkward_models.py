"""Models and rows as people really make them, each against the library's own answer."""

import copy
import io
import json
import pickle
import re

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost

import uqframe as uq
from boosting.common import (
    REGISTRY,
    REGRESSORS,
    assert_reproduces,
    assert_same_members,
    cat,
    hgb,
    lgbm,
    mixed,
    named,
    notes,
    problem,
    xgb,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
NATIVE = {"objective": "binary", "verbose": -1, "num_threads": 1}


@pytest.mark.parametrize("labels", [list("12345"), ["e", "d", "c", "b", "a"]])
def test_xgboost_on_a_polars_enum(labels):
    codes = np.arange(300) % 5
    X = pl.DataFrame({"x": problem()[0][:, 0], "grade": np.array(labels)[codes]})
    X = X.cast({"grade": pl.Enum(labels)})
    model = xgb(enable_categorical=True).fit(X, codes % 2)
    assert (assert_reproduces(model, X).prediction == codes % 2).all()


def test_lightgbm_on_polars_integers_beyond_float32():
    X = pl.DataFrame({"seconds": 1_700_000_000 + np.arange(300), "n": np.arange(300) % 7})
    y = np.arange(300) // 30 % 2
    model = lgbm(num_leaves=12, n_estimators=20).fit(X, y)
    is_learnt = (assert_reproduces(model, X).prediction == y).mean() > 0.9
    assert is_learnt != lightgbm.__version__.startswith("4.6")  # which rounds them itself


def test_lightgbm_is_not_given_the_arrow_types_that_abort_it():
    X, y = mixed()
    X = X.drop(columns="size")
    model = lgbm().fit(X, y)
    assert_reproduces(model, pl.DataFrame(X), model.predict_proba(X))


@pytest.mark.parametrize("missing", [0, 2])
def test_xgboost_looks_for_its_missing_value_among_the_given_codes(missing):
    X, y = mixed()
    model = xgb(enable_categorical=True, missing=missing).fit(X, y)
    X["color"] = X["color"].cat.reorder_categories(["blue", "green", "grey", "red"])
    assert_reproduces(model, X)
    np.testing.assert_allclose(
        uq.compose(model).ensemble.members(X).point, model.predict_proba(X), 0, 1e-5
    )


def test_a_custom_objective_is_told_by_its_hessians_after_loading(tmp_path):
    X, y = problem()
    model = xgb(objective=lambda truth, margin: (margin - truth, np.ones_like(margin))).fit(X, y)
    model.save_model(tmp_path / "model.json")
    with pytest.raises(uq.UnsupportedModelError, match="'custom'"):
        uq.compose(xgboost.Booster(model_file=tmp_path / "model.json"))


def test_an_xgboost_file_without_its_categories_names_the_release_that_keeps_them():
    X, y = mixed()
    model = xgb(enable_categorical=True).fit(X, y)
    saved = json.loads(model.get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]
    older = xgboost.Booster(model_file=bytearray(json.dumps(saved), "utf-8"))
    with pytest.raises(ValueError, match=r"'color'.*XGBoost 3\.1\.1 or later"):
        uq.quantify(older, X)
    codes = X.assign(**{name: X[name].cat.codes.replace(-1, np.nan) for name in ("color", "size")})
    assert_reproduces(older, codes, model.predict_proba(X))


def test_pruned_nodes_do_not_stop_the_detector():
    X, y = problem(rows=100)
    model = xgb(n_estimators=3, max_depth=6, tree_method="exact", gamma=1).fit(X, y)
    assert re.search(rb'"num_deleted":"[1-9]', model.get_booster().save_raw("json"))
    p_values = uq.NoveltyDetector(model).fit(X).assess(X)["p_value"]
    assert p_values.between(0, 1).sum() == len(X)


class TestLightGBM:
    def test_a_file_without_leaf_weights_gets_bootstrap_members(self):
        X, y = problem()
        model = lgbm().fit(X, y)
        saved = re.sub(r"\n(leaf_weight|tree_sizes)=.*", "", model.booster_.model_to_string())
        older = lightgbm.Booster(model_str=saved)
        assert "'bootstrap'" in notes(older, X)
        bootstrap = uq.compose(model, adapter=REGISTRY.adapter("lightgbm", members="bootstrap"))
        assert_same_members(uq.compose(older).members(X), bootstrap.members(X))

    @pytest.mark.skipif(lightgbm.__version__.startswith("4.6"), reason="It says nothing of them.")
    def test_unknown_parameters_print_nothing(self, capfd):
        X, y = problem()
        saved = lgbm().fit(X, y).booster_.model_to_string()
        saved = saved.replace("[verbosity: -1]", "[verbosity: 1]\n[max_position: 20]")
        lightgbm.train(NATIVE | {"verbose": 1}, lightgbm.Dataset(X, y), 1)  # a lasting setting
        model = lightgbm.Booster(model_str=saved)
        assert "max_position" in capfd.readouterr().out
        pickle.loads(pickle.dumps(uq.compose(model))).quantify(X)
        assert capfd.readouterr().out == ""

    @pytest.mark.parametrize(
        ("shops", "kinds"),
        [(7, ["number", "category", "number"]), (3, ["number", None, None])],
        ids=["clear", "in doubt"],
    )
    def test_an_ordered_category_beside_integers_declared_categorical(self, shops, kinds):
        index = np.arange(420)
        grade = pd.Categorical.from_codes(index // 140, ["low", "mid", "high"], ordered=True)
        X = pd.DataFrame({"x": np.sin(index), "grade": grade, "shop": index % shops})
        y = (X["grade"] == "mid") ^ (X["shop"] == 1)
        saved = lgbm().fit(X, y, categorical_feature=["shop"]).booster_.model_to_string()
        model = lightgbm.Booster(model_str=saved)
        schema = uq.compose(model).ensemble.schema
        assert [schema.kind(at) for at in range(3)] == kinds
        assert schema.categories == ({1: ("low", "mid", "high")} if kinds[1] else {})
        assert_reproduces(model, X.astype({"grade": str}), model.predict(X))

    def test_ordinary_categories_are_placed_beside_a_column_of_flags(self):
        X, y = mixed()
        X.insert(0, "flag", np.arange(len(X)) % 2)
        schema = uq.compose(lgbm().fit(X, y)).ensemble.schema
        assert schema.categories == {2: ("red", "blue", "green", "grey"), 3: (10, 20, 30)}
        assert schema.kind(0) == schema.kind(1) == "number"

    @pytest.mark.parametrize("objective", ["binary", "regression"])
    def test_folds_are_members_up_to_the_best_round(self, objective):
        X, y = problem()
        settings = NATIVE | {
            "objective": objective,
            "learning_rate": 0.6,
            "early_stopping_round": 3,
        }
        folds = lightgbm.cv(settings, lightgbm.Dataset(X, y), nfold=3, return_cvbooster=True)[
            "cvbooster"
        ]
        own = np.transpose(folds.predict(X, num_iteration=folds.best_iteration))
        members = pickle.loads(pickle.dumps(uq.compose(folds))).members(X)
        each = members.means if members.classes is None else members.proba[:, :, 1]
        np.testing.assert_allclose(each, own, atol=1e-9)
        with pytest.raises(uq.UnsupportedModelError, match="not fitted"):
            uq.compose(lightgbm.CVBooster())

    def test_the_plain_estimator_goes_by_its_objective(self):
        X, y = problem()
        model = lightgbm.LGBMModel(objective="binary", n_estimators=4, verbose=-1).fit(X, y)
        assert_reproduces(model, X, model.predict(X))


class TestHistogramCategories:
    @pytest.fixture
    def fitted(self):
        X, y = mixed()
        return hgb(categorical_features="from_dtype").fit(X, y), X

    def test_the_schema_has_them(self, fitted):
        schema = uq.compose(fitted[0]).ensemble.schema
        assert [schema.kind(at) for at in range(3)] == ["number", "category", "category"]
        assert schema.categories == {1: ("blue", "green", "grey", "red"), 2: (10, 20, 30)}

    @pytest.mark.parametrize(("name", "value"), [("size", "10"), ("color", 1)])
    def test_another_type_is_a_gap_with_a_warning(self, fitted, name, value):
        model, X = fitted
        gaps = X.assign(**{name: X[name].where(X.index < 0)})
        with pytest.warns(uq.UncertaintyWarning, match=f"'{name}'.*another type"):
            assert_reproduces(model, X.assign(**{name: value}), model.predict_proba(gaps))


class TestCatBoost:
    @pytest.fixture
    def texts(self):
        X, y = problem()
        words = np.random.default_rng(0).integers(20, size=(len(y), 5)) + 10 * y[:, np.newaxis]
        X = pd.DataFrame({"x": X[:, 1], "text": [" ".join(f"w{w}" for w in row) for row in words]})
        return cat(text_features=["text"]).fit(X, y), X, y

    def test_text_features_can_be_stored_again_and_again(self, texts):
        model, X, _ = texts
        quantifier = uq.compose(model)
        for _ in range(3):
            quantifier = pickle.loads(pickle.dumps(copy.deepcopy(quantifier)))
        assert_same_members(quantifier.members(X), assert_reproduces(model, X))

    @pytest.mark.parametrize("wrap", [lambda model: model, lambda model: [model, model]])
    def test_text_features_from_catboosts_own_file_can_be_stored(self, texts, tmp_path, wrap):
        model, X, y = texts
        model.save_model(path := str(tmp_path / "model.cbm"))
        loaded = cat().load_model(path)
        quantifier = uq.compose(wrap(loaded))
        expected = model.predict_proba(X)
        loaded.fit(X[["x"]], 1 - y)
        for one in (quantifier, pickle.loads(pickle.dumps(quantifier))):
            np.testing.assert_allclose(one.members(X).point, expected, atol=1e-9)

    def test_text_features_of_an_unpickled_model(self, texts):
        model, X, y = texts
        joblib.dump(model, file := io.BytesIO())
        loaded = joblib.load(io.BytesIO(file.getvalue()))
        assert_same_members(assert_reproduces(loaded, X), assert_reproduces(model, X))
        quantifier = uq.compose(loaded)
        with pytest.raises(uq.UnsupportedModelError, match=r"cannot store.*save_model"):
            pickle.dumps(quantifier)
        loaded.fit(X, 1 - y)
        with pytest.raises(ValueError, match="refitted"):
            quantifier.quantify(X)

    @pytest.mark.parametrize("mode", ["Constant", "Decreasing"])
    @pytest.mark.parametrize("make", [cat, REGRESSORS["catboost"]])
    def test_virtual_members_under_shrinkage_are_the_earlier_models(self, make, mode):
        X, y = problem()
        options = {"model_shrink_rate": 0.3, "model_shrink_mode": mode, "learning_rate": 0.2}
        options |= {"boost_from_average": True}
        adapter = REGISTRY.adapter("catboost", members="virtual")
        members = uq.compose(make(**options).fit(X, y), adapter=adapter).members(X)
        for member, rounds in enumerate(range(5, 9)):
            earlier = make(iterations=rounds, **options).fit(X, y)
            if members.classes is None:
                np.testing.assert_allclose(members.means[:, member], earlier.predict(X), 0, 1e-6)
            else:
                np.testing.assert_allclose(
                    members.proba[:, member], earlier.predict_proba(X), 0, 1e-6
                )

    @pytest.mark.parametrize("ignored", [["row", "id"], [4, 5]])
    def test_ignored_features_may_be_absent_and_are_never_novel(self, ignored):
        X, y = problem(rows=600)
        X = named(X).assign(row=np.arange(600), id=[f"n{n}" for n in range(600)])
        model = cat(ignored_features=ignored, cat_features=["id"]).fit(X[:300], y[:300])
        assert uq.compose(model).ensemble.schema.unused == (4, 5)
        assert_reproduces(model, X.drop(columns=["row", "id"]), model.predict_proba(X))
        p_values = uq.NoveltyDetector(model).fit(X[:300]).assess(X[300:])["p_value"]
        assert (p_values <= 0.05).mean() < 0.15
