"""The second opinion's intervals against its peers', and its split where the truth is known.

    python -m benchmarks.quality.regression DATA

It needs mapie, crepes and quantile-forest.
"""

import numpy as np
import pandas as pd
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator
from lightgbm import LGBMRegressor
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict, train_test_split

from benchmarks.datasets import data_sets, folder_parser
from uqframe import SecondOpinion

COVERAGE = 0.9
MOST_ROWS = 1200
MODELS = {
    "forest": RandomForestRegressor(random_state=0),
    "lightgbm": LGBMRegressor(verbose=-1, n_jobs=1),
}


def second_opinion(model, X, y, X_test):
    return SecondOpinion(model).fit(X, y).predict_interval(X_test)[["lower", "upper"]].to_numpy()


def split_conformal(model, X, y, X_test):
    X, X_held, y, y_held = train_test_split(X, y, random_state=0)
    peer = SplitConformalRegressor(clone(model).fit(X, y), COVERAGE).conformalize(X_held, y_held)
    return peer.predict_interval(X_test)[1][:, :, 0]


def mapie_cv_plus(model, X, y, X_test):
    peer = CrossConformalRegressor(model, COVERAGE, cv=KFold(5, shuffle=True, random_state=0))
    return peer.fit_conformalize(X, y).predict_interval(X_test)[1][:, :, 0]


def crepes_normalised(model, X, y, X_test):
    X, X_held, y, y_held = train_test_split(X, y, random_state=0)
    peer = WrapRegressor(clone(model))
    peer.fit(X, y)
    # With its defaults, and a tree ensemble's residuals on its own rows, it does far worse.
    residuals = y - cross_val_predict(model, X, y, cv=3)
    difficulty = DifficultyEstimator().fit(X, residuals=residuals, scaler=True, beta=0.25)
    peer.calibrate(X_held, y_held, de=difficulty)
    return peer.predict_int(X_test, confidence=COVERAGE, seed=0)


def quantile_forest(_, X, y, X_test):
    peer = RandomForestQuantileRegressor(min_samples_leaf=5, max_samples_leaf=None, random_state=0)
    return peer.fit(X, y).predict(X_test, quantiles=[(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


METHODS = [second_opinion, split_conformal, mapie_cv_plus, crepes_normalised, quantile_forest]


def trials(folder):
    for name, X, y in data_sets(folder, "Target"):
        rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        for test in np.array_split(rows, 3)[:2]:
            train = np.setdiff1d(rows, test, assume_unique=True)
            for kind, model in MODELS.items():
                for method in METHODS:
                    lower, upper = method(model, X[train], y[train], X[test]).T
                    miss = np.maximum(lower - y[test], y[test] - upper).clip(0)
                    score = np.mean(upper - lower + 2 * miss / (1 - COVERAGE))
                    yield kind, method.__name__, name, score, np.mean(miss == 0)


def report_intervals(folder):
    results = pd.DataFrame(trials(folder), columns=["model", "method", "set", "score", "coverage"])
    means = results.groupby(["model", "method", "set"]).mean()
    scores, coverage = means.score.unstack(), means.coverage.unstack()
    scores = scores.div(scores.xs("split_conformal", level="method"), level="model")
    print("Interval score over split conformal's; lower is better")
    print(scores.assign(all=np.exp(np.log(scores).mean(axis=1))).round(3).to_string())
    print("\nCoverage")
    print(coverage.assign(all=coverage.mean(axis=1)).round(3).to_string())


FUNCTIONS = {
    "friedman": lambda X: (
        10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:] @ [10, 5]
    ),
    "waves": lambda X: 5 * np.sin(6 * X[:, 0]) + 4 * X[:, 1] * X[:, 2] + 3 * np.cos(3 * X[:, 3]),
    "plane": lambda X: X @ [8, 5, -4, 2, 0],
    "bump": lambda X: 15 * np.exp(-4 * np.square(X[:, :3] - 0.5).sum(axis=1)),
}


def known_split(model, function, random):
    def noise(X):
        return 0.5 + 2 * X[:, 1]

    def assessed(X):
        y = function(X) + noise(X) * random.normal(size=len(X))
        return SecondOpinion(model).fit(X, y).assess(X_test)

    def in_gap(X):
        return np.abs(X[:, 0] - 0.5) < 0.2

    X_test, X = random.random((2000, 5)), random.random((3000, 5))
    few, many, gapped = assessed(X[:150]), assessed(X[:1200]), assessed(X[~in_gap(X)][:1200])
    inside = in_gap(X_test)
    return {
        "aleatoric / truth": many.aleatoric.mean() / np.mean(noise(X_test) ** 2),
        "correlation": np.corrcoef(many.aleatoric, noise(X_test) ** 2)[0, 1],
        "epistemic, 1200 / 150": many.epistemic.mean() / few.epistemic.mean(),
        "in a gap / outside": gapped.epistemic[inside].mean() / gapped.epistemic[~inside].mean(),
        "epistemic / true error": many.epistemic.mean()
        / np.mean((many.prediction - function(X_test)) ** 2),
    }


def report_split():
    results = {
        (kind, name): known_split(model, function, np.random.default_rng(0))
        for kind, model in MODELS.items()
        for name, function in FUNCTIONS.items()
    }
    print("\nThe split, on smooth functions of five columns with noise that varies")
    print(pd.DataFrame(results).T.round(2).to_string())


if __name__ == "__main__":
    report_intervals(folder_parser(__doc__, "Target").parse_args().data)
    report_split()
