"""Small boosters with random options, against their libraries' own output.

Set UQFRAME_SWEEP to the number of models; a seed always gives the same one.
"""

import os
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

import uqframe as uq
from boosting.common import BOOSTERS, REGISTRY, REGRESSORS

ROWS = 160
SIGNS = (0, 1, 0, -1)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:The argument 'eval_set'")


class Case:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.library = list(BOOSTERS)[seed % len(BOOSTERS)]
        self.classes = [2, None, 3, None][seed // len(BOOSTERS) % 4]
        is_plain = self.library == "gradient-boosting"
        self.has_gaps = self.pick(False, True) and not is_plain
        self.has_categories = self.pick(False, True) and not is_plain
        self.stops_early = self.pick(False, False, True)
        self.is_warm = self.pick(False, False, True)
        self.is_constrained = self.pick(False, False, True) and self.classes != 3
        self.weights = self.pick(
            None, self.random.integers(1, 4, ROWS), self.random.random(ROWS) * 50
        )
        self.X, self.y = self.data()
        self.train, self.held_out = (self.X[:ROWS], self.y[:ROWS]), (self.X[ROWS:], self.y[ROWS:])

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def some(self, **choices):
        """Each option with one of its values, or left at its default."""
        return {name: self.pick(*each) for name, each in choices.items() if self.pick(0, 1)}

    def data(self):
        X = pd.DataFrame(self.random.normal(size=(2 * ROWS, 3)), columns=list("abc"))
        count = self.pick(3, 9)
        X.insert(0, "code", codes := self.random.integers(count, size=len(X)))
        X["c"] = X["c"].round()  # ties and zeros
        y = X["a"].to_numpy() + codes % 3 + self.random.normal(size=len(X))
        if self.classes:
            y = np.digitize(y, np.quantile(y, [0.6, 0.8][: self.classes - 1]))
            if self.library != "xgboost":
                y = self.pick(np.arange(3), np.array(["z", "a", "m"]))[y]
        else:
            y = np.exp(y / 3) * self.pick(1, 1, 0.01, 1000)  # positive, to suit every link
        if self.has_gaps:
            X["b"] = X["b"].mask(self.random.random(len(X)) < 0.2)
            X.loc[ROWS::7, "a"] = np.nan  # a column that had none in training
        if not self.has_categories:
            return self.pick(X, X.to_numpy(), X.to_numpy(np.float32)), y
        if self.has_gaps and self.library != "catboost":
            codes = np.where(X["c"] > 1, -1, codes)
        labels = self.random.permutation(self.pick(list("rstuvwxyz"), range(10, 100, 10)))
        return X.assign(code=pd.Categorical.from_codes(codes, labels[:count].tolist())), y

    def fitted(self):
        make = (BOOSTERS if self.classes else REGRESSORS)[self.library]
        return getattr(self, self.library.replace("-", "_"))(make)

    def xgboost(self, make):
        options = self.some(
            max_depth=[1, 6],
            learning_rate=[0.05, 0.8],
            gamma=[1, 20],
            reg_alpha=[2],
            max_delta_step=[0.5],
            subsample=[0.6],
            num_parallel_tree=[1, 3],
            base_score=[0.3],
            missing=[np.nan, 0],
            tree_method=["approx", "hist" if self.has_categories else "exact"],
        )
        options |= self.pick({}, {}, {"booster": "dart", "rate_drop": 0.4})
        if not self.classes:
            losses = ["squarederror", "absoluteerror", "gamma", "tweedie", "squaredlogerror"]
            options["objective"] = self.pick("count:poisson", *(f"reg:{one}" for one in losses))
        elif self.classes == 2:
            options |= self.some(scale_pos_weight=[4])
        elif self.pick(False, False, True) and not self.has_categories:
            options = {"multi_strategy": "multi_output_tree"}
        else:
            options |= self.some(objective=["multi:softmax"])
        if self.is_constrained:
            options["monotone_constraints"] = SIGNS
        model = make(enable_categorical=self.has_categories, **options)
        fit = {"sample_weight": self.weights, "verbose": False}
        if self.is_warm:
            fit["xgb_model"] = model.fit(*self.train).get_booster()
        if self.stops_early:
            model.set_params(early_stopping_rounds=2, n_estimators=20)
            fit["eval_set"] = [self.held_out]
        return model.fit(*self.train, **fit)

    def lightgbm(self, make):
        options = self.some(
            num_leaves=[2, 20],
            learning_rate=[0.03, 0.8],
            min_child_samples=[3, 90],
            min_split_gain=[2],
            path_smooth=[3],
            zero_as_missing=[True],
            use_missing=[True, False],
            boost_from_average=[False],
            min_data_per_group=[5],
        )
        forest = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
        dart = {"boosting_type": "dart", "drop_rate": 0.4, "skip_drop": 0}
        linear = {"linear_tree": True, "zero_as_missing": False}
        options |= self.pick({}, {}, forest, dart, linear)
        if self.classes:
            options |= self.some(sigmoid=[0.5, 2], class_weight=["balanced"])
            options |= self.some(objective=["multiclassova" if self.classes == 3 else "binary"])
        else:
            losses = ["regression", "huber", "poisson", "gamma", "tweedie"]
            if not (self.is_constrained or "linear_tree" in options):
                losses += ["regression_l1", "quantile"]
            options |= {"objective": self.pick(*losses), "reg_sqrt": self.pick(False, True)}
        if self.is_constrained:
            options["monotone_constraints"] = SIGNS
        model, fit = make(**options), {"sample_weight": self.weights}
        if self.is_warm and model.boosting_type != "rf":
            fit["init_model"] = model.fit(*self.train).booster_
        if self.stops_early:
            model.set_params(n_estimators=20)
            fit |= {"eval_set": [self.held_out], "callbacks": [lightgbm.early_stopping(2, False)]}
        return model.fit(*self.train, **fit)

    def catboost(self, make):
        options = self.some(
            depth=[1, 5],
            learning_rate=[0.05, 0.6],
            nan_mode=["Max"],
            one_hot_max_size=[20],
            ignored_features=[[3]],
        )
        if self.is_constrained and not self.is_warm:
            options["monotone_constraints"] = list(SIGNS)
        else:
            growth = [{"grow_policy": "Lossguide"}, {"grow_policy": "Depthwise"}]
            shrinking = {} if self.is_warm else {"model_shrink_rate": 0.2}
            options |= self.pick({}, {"boosting_type": "Ordered"}, shrinking, *growth)
        if self.classes:
            options |= self.some(auto_class_weights=["Balanced"])
            options |= self.some(loss_function=["MultiClassOneVsAll"]) if self.classes == 3 else {}
        elif "monotone_constraints" not in options:
            options["loss_function"] = self.pick("RMSE", "MAE", "Quantile:alpha=0.8", "MAPE")
            if self.y.max() < 100:  # these diverge on large targets
                losses = ["Poisson", "Tweedie:variance_power=1.5", "RMSEWithUncertainty"]
                options |= self.some(loss_function=losses)
        options["cat_features"] = ["code"] if self.has_categories else None
        fit = {"sample_weight": self.weights}
        if self.is_warm:
            fit["init_model"] = make(**options).fit(*self.train)
        if self.stops_early:
            fit |= {"eval_set": self.held_out, "early_stopping_rounds": 2}
        return make(**options).fit(*self.train, **fit)

    def gradient_boosting(self, make):
        losses = ["exponential"] if self.classes == 2 else ["log_loss"]
        options = self.some(
            loss=losses if self.classes else ["absolute_error", "huber", "quantile"],
            max_depth=[1, 6],
            max_leaf_nodes=[5],
            learning_rate=[0.03, 0.8],
            ccp_alpha=[0.002, 0.05],
            subsample=[0.6],
            max_features=[1],
            init=["zero", make(n_estimators=2)],
        )
        return self.scikit_learn(make(**options), "n_estimators", n_iter_no_change=2)

    def hist_gradient_boosting(self, make):
        options = self.some(
            max_depth=[1, 4],
            learning_rate=[0.03, 0.8],
            min_samples_leaf=[3, 90],
            l2_regularization=[5],
            max_bins=[16],
            interaction_cst=["no_interactions"],
        )
        if self.classes:
            options |= self.some(class_weight=["balanced"])
        else:
            options |= self.some(loss=["absolute_error", "poisson", "gamma"])
        if self.is_constrained:
            options["monotonic_cst"] = SIGNS
        model = make(categorical_features="from_dtype", **options)
        return self.scikit_learn(model, "max_iter", early_stopping=True, n_iter_no_change=2)

    def scikit_learn(self, model, rounds, **stopping):
        model.set_params(**stopping if self.stops_early else {})
        model.fit(*self.train, sample_weight=self.weights)
        if self.is_warm:
            model.set_params(warm_start=True, **{rounds: 11}).fit(self.X[:120], self.y[:120])
        return model

    def own_output(self, model, X):
        if self.classes:
            proba = model.predict_proba(X)
            return proba / proba.sum(axis=1, keepdims=True)
        return model.predict(X).reshape(len(X), -1)[:, 0]  # CatBoost may add a variance


@pytest.mark.parametrize("seed", range(int(os.environ.get("UQFRAME_SWEEP", 20))))
def test_a_random_booster(seed):
    case = Case(seed)
    model, (new, truth) = case.fitted(), case.held_out
    adapter = REGISTRY.adapter(case.library, members=case.pick(None, None, "bootstrap"))
    measures = "bayes" if case.classes else "epistemic_variance"
    quantifier = uq.compose(model, measures, adapter=adapter)
    own = case.own_output(model, new)
    rounding = 1e-5 if case.library == "xgboost" else 1e-9  # it adds in float32
    members = quantifier.members(new)
    # Also as first read, or the slower route could hide a fault.
    for one in (members, quantifier.ensemble.members(new)):
        np.testing.assert_allclose(one.point, own, rounding, rounding * np.median(np.abs(own)))
    result = quantifier.quantify(new, warn=False)
    assert (result.drop(columns="prediction") >= 0).all(axis=None)
    stored = pickle.loads(pickle.dumps(quantifier))
    pd.testing.assert_frame_equal(stored.quantify(new, warn=False), result, check_exact=True)

    p_values = uq.NoveltyDetector(model).fit(case.train[0]).assess(new)["p_value"]
    assert p_values.between(0, 1).all()
    if case.classes:
        labels = np.ravel(model.predict(new))
        np.testing.assert_array_equal(result["prediction"], labels)
        gate = uq.SelectiveClassifier(FrozenEstimator(model), review_rate=0.2).fit(new, truth)
        decisions = gate.decide(new)
        np.testing.assert_array_equal(decisions["prediction"], labels)
        assert 0.15 < decisions["review"].mean() < 0.25
