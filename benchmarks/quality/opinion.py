"""The second opinion on real data, against the model's plain confidence and MAPIE's sets.

    python -m benchmarks.quality.opinion DATA [--part mistakes | frames | scale]

It needs mapie.
"""

import multiprocessing
import resource
import time
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from mapie.classification import CrossConformalClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import uqframe as uq
from benchmarks.datasets import data_sets, folder_parser

COVERAGE = 0.9
MOST_ROWS = 1000
SPLITS = 6
MODELS = {
    "forest": RandomForestClassifier(random_state=0),
    "lightgbm": LGBMClassifier(verbose=-1, n_jobs=1),
}


def split(X, y, seed):
    rows = np.random.default_rng(seed).permutation(len(y))[:MOST_ROWS]
    _, codes, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    rows = rows[counts[codes] >= 10]
    y = np.unique(y[rows], return_inverse=True)[1]
    return train_test_split(X[rows], y, test_size=0.4, stratify=y, random_state=seed)


def figures(opinion, X, y):
    """Percentage points, but for the sets."""
    assessed, sets = opinion.assess(X), opinion.predict_set(X, COVERAGE).to_numpy()
    wrong = assessed.prediction.to_numpy() != y
    claimed, plain = assessed.error_probability, 1 - opinion.estimator_.predict_proba(X).max(axis=1)
    areas = [uq.rejection_curve(y, assessed.prediction, one).area for one in (claimed, plain)]
    return {
        "area gained": 100 * (areas[0] - areas[1]),
        "rate off": 100 * abs(claimed.mean() - wrong.mean()),
        "plain rate off": 100 * abs(plain.mean() - wrong.mean()),
        "brier": 100 * np.mean((claimed - wrong) ** 2),
        "plain brier": 100 * np.mean((plain - wrong) ** 2),
        "coverage": sets[np.arange(len(y)), y].mean(),
        "size": sets.sum(axis=1).mean(),
    }


def mapie_figures(model, X, y, X_test, y_test):
    peer = CrossConformalClassifier(model, COVERAGE, cv=StratifiedKFold(5), random_state=0)
    with warnings.catch_warnings(action="ignore"):
        sets = peer.fit_conformalize(X, y).predict_set(X_test)[1][:, :, 0]
    return {
        "mapie coverage": sets[np.arange(len(y_test)), y_test].mean(),
        "mapie size": sets.sum(axis=1).mean(),
    }


def mistakes(folder):
    results = {}
    for name, *data in data_sets(folder):
        for seed in range(SPLITS):
            X, X_test, y, y_test = split(*data, seed)
            for kind, model in MODELS.items():
                own = figures(uq.SecondOpinion(model).fit(X, y), X_test, y_test)
                results[kind, name, seed] = own | mapie_figures(model, X, y, X_test, y_test)
    table = pd.DataFrame(results).T.rename_axis(["model", "set", "split"])
    for levels in (["model", "set"], ["model", "split"], "model"):
        print(table.groupby(levels).mean().round(3).to_string(), end="\n\n")


def with_words_and_gaps(X):
    """Every third column as five words, and a tenth of all values missing."""
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[::3]:
        frame[name] = pd.qcut(frame[name].rank(), 5, duplicates="drop").cat.codes.map("w{}".format)
    return frame.mask(np.random.default_rng(0).random(X.shape) < 0.1)


def frames(folder):
    encoder = make_column_transformer(
        (SimpleImputer(add_indicator=True), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    results = {}
    for name, values, labels in data_sets(folder):
        frame = with_words_and_gaps(values)
        rows, test_rows, y, y_test = split(np.arange(len(labels)), labels, 0)
        X, X_test = frame.iloc[rows], frame.iloc[test_rows]
        numbers, test_numbers = encoder.fit_transform(X), encoder.transform(X_test)
        for kind, model in MODELS.items():
            piped = uq.SecondOpinion(make_pipeline(encoder, model)).fit(X, y)
            results[kind, "pipeline", name] = figures(piped, X_test, y_test)
            encoded = uq.SecondOpinion(model).fit(numbers, y)
            results[kind, "encoded", name] = figures(encoded, test_numbers, y_test)
    print(pd.DataFrame(results).T.groupby(level=[0, 1]).mean().round(3).to_string(), end="\n\n")


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def cost_of(kind):
    """CPU seconds to fit on 100,000 rows and to score 20,000, and the peak of memory in GB."""
    X, y = make_classification(120_000, 20, n_informative=10, random_state=0)
    X_test, X, y = X[:20_000], X[20_000:], y[20_000:]
    model = MODELS["forest"] if kind == "plain forest" else uq.SecondOpinion(MODELS[kind])
    score = model.predict_proba if kind == "plain forest" else model.assess
    model.fit(X[:300], y[:300])  # so that no kernel is compiled on the clock
    score(X_test[:10])
    fit, scoring = timed(model.fit, X, y)[1], timed(score, X_test)[1]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"fit": fit, "score": scoring, "GB": memory}


def scale(_):
    kinds = ["plain forest", *MODELS]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        table = pd.DataFrame(pool.map(cost_of, kinds, chunksize=1), kinds)
    ratios = (table / table.loc["plain forest"])[["fit", "score"]].add_suffix(" / forest's")
    print(table.join(ratios).round(2).to_string())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mistakes, frames, scale)}
    parser = folder_parser(__doc__)
    parser.add_argument("--part", choices=parts, help="by default all of them")
    options = parser.parse_args()
    for part in [parts[options.part]] if options.part else parts.values():
        part(options.data)
