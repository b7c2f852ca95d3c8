"""The data of every benchmark: a folder of CSV files, scikit-learn's own sets, and made-up rows."""

import argparse
import functools
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits, load_wine, make_classification

FEATURES = 20
TRAINING_ROWS = 20_000
ROWS = 100_000


def folder_parser(description, target="Class"):
    """A parser whose argument `data` is the folder for `data_sets`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=f"a folder of CSV files with a column {target!r}")
    return parser


def data_sets(folder, target="Class", *, bundled=False):
    """Each file's name, features and target as arrays; then, if `bundled`, wine and digits."""
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        raise SystemExit(f"{folder} holds no CSV file.")
    for path in paths:
        frame = pd.read_csv(path)
        y = frame.pop(target).to_numpy()
        yield path.stem, frame.to_numpy(float), y
    if bundled:
        yield "wine", *load_wine(return_X_y=True)
        yield "digits", *load_digits(return_X_y=True)


@functools.cache
def problem(classes):
    """Training rows, their labels, and other rows to measure."""
    X, y = make_classification(
        TRAINING_ROWS + ROWS, FEATURES, n_informative=10, n_classes=classes, random_state=0
    )
    return X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:]


@functools.cache
def hard_problem(classes):
    """As `problem`, with few training rows for each class, so that the trees disagree more."""
    X, y = make_classification(
        4000 + ROWS,
        FEATURES,
        n_informative=12,
        n_classes=classes,
        n_clusters_per_class=1,
        random_state=0,
    )
    return X[:4000], y[:4000], X[4000:]
