"""An imprecise tree's CPU time as a multiple of that of scikit-learn's tree, on one thread."""

import argparse
import time
import timeit
from functools import partial

from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.datasets import FEATURES
from benchmarks.speed.timing import heading, report
from uqframe_plugins.imprecise import (
    ImpreciseForestClassifier,
    ImpreciseTreeClassifier,
    ImpreciseTreeRegressor,
)


def classes(count):
    return partial(make_classification, n_informative=10, n_classes=count, flip_y=0.05)


def cpu_seconds(calls, repeats):
    """Each call's least CPU time, taking turns."""
    rounds = [
        [timeit.timeit(call, timer=time.process_time, number=1) for call in calls]
        for _ in range(repeats)
    ]
    return map(min, zip(*rounds, strict=True))


def race(name, make, rows, models, repeats, limits=(None, None)):
    X, y = make(2 * rows, n_features=FEATURES, random_state=0)
    for model in models:
        model.fit(X[:100], y[:100]).predict(X[:100])  # compiles
    fits = [partial(model.fit, X[:rows], y[:rows]) for model in models]
    predictions = [partial(model.predict, X[rows:]) for model in models]
    steps = [("fit", fits, repeats), ("predict", predictions, 5 * repeats)]
    for (step, calls, times), limit in zip(steps, limits, strict=True):
        ours, theirs = cpu_seconds(calls, times)
        detail = f"{1000 * ours:,.1f} ms against {1000 * theirs:,.1f} ms"
        report(f"{name}, {rows:,} rows, {step}", ours / theirs, at_most=limit, detail=detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    heading("Imprecise trees against scikit-learn's, all with default parameters")
    trees = ImpreciseTreeClassifier(), DecisionTreeClassifier(random_state=0)
    regressors = ImpreciseTreeRegressor(), DecisionTreeRegressor(random_state=0)
    for name, make, models in [
        ("tree, 2 classes", classes(2), trees),
        ("tree, 7 classes", classes(7), trees),
        ("regression tree", partial(make_friedman1, noise=1), regressors),
    ]:
        for rows in arguments.rows:
            race(name, make, rows, models, arguments.repeats, limits=(1.5, 6))
    forests = ImpreciseForestClassifier(random_state=0), RandomForestClassifier(random_state=0)
    race("forest, 2 classes", classes(2), min(arguments.rows), forests, repeats=1)


if __name__ == "__main__":
    main()
