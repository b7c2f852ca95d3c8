"""Getting a fitted model, and rows that it has not seen, from what a gate is given."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from uqframe._math.arrays import Array
from uqframe._refit import unfitted_copy
from uqframe.evaluation._labels import as_labels, distinct
from uqframe.tables import try_as_pandas


def needs_fitting(estimator: Any) -> bool:
    """A frozen estimator does not, nor does a model with no `fit`, such as a native Booster."""
    if isinstance(estimator, list | tuple):
        return any(map(needs_fitting, estimator))
    return hasattr(estimator, "fit") and not isinstance(estimator, FrozenEstimator)


def thawed(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


def fitted(estimator: Any, X: Any, y: Array | None) -> Any:
    if isinstance(estimator, list | tuple):
        return [fitted(one, X, y) for one in estimator]
    if not needs_fitting(estimator):
        return thawed(estimator)

    def fit(rows: Any) -> Any:
        model = unfitted_copy(estimator)
        model.fit(rows, y)
        return model

    return try_as_pandas(fit, X)


def checked_labels(y: Any, rows: int) -> Array:
    labels = as_labels(column_or_1d(y, warn=True) if np.asarray(y).ndim > 1 else y, "y")
    if len(labels) != rows:
        raise ValueError(f"X has {rows:,} rows but y has {len(labels):,} labels. They must match.")
    check_classification_targets(labels)
    return labels


def class_positions(labels: Array, classes: Array) -> Array:
    positions: Array = pd.Index(classes.tolist(), dtype=object).get_indexer(labels.astype(object))
    if (positions < 0).any():
        raise ValueError(
            f"These labels are not among the model's classes {classes.tolist()[:20]}: "
            f"{distinct(labels[positions < 0])[:5]}. Write the labels as they were in training."
        )
    return positions


def hold_out(labels: Array, share: float, random: np.random.RandomState) -> Array:
    """Choose rows at random, then move one row of any class that is missing from either side.

    The test of the error assumes an independent sample, which a stratified one is not.
    """
    order = random.permutation(len(labels))
    held = np.zeros(len(labels), bool)
    held[order[: round(share * len(labels))]] = True
    codes, classes = pd.factorize(labels[order])
    for code, label in enumerate(classes.tolist()):
        rows = order[codes == code]
        if len(rows) == 1:
            raise ValueError(
                f"The class {label!r} has only one row, so it would be missing from either the "
                "training rows or the held-out rows. Add rows of it, or drop it."
            )
        if held[rows].all() or not held[rows].any():
            held[rows[0]] ^= True
    return held
