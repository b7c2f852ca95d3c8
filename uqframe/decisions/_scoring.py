"""Scores for gates and for class sets."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from uqframe.decisions._gate import SelectiveClassifier
from uqframe.decisions._training import checked_labels
from uqframe.evaluation._curve import rejection_curve
from uqframe.evaluation._labels import as_labels, check_comparable, distinct


def rejection_scorer(estimator: Any, X: Any, y: ArrayLike) -> float:
    """The area under a gate's rejection curve. Pass it as ``scoring=`` to a search.

    It judges how the gate's measure ranks the rows, whatever the threshold. Rows that the model
    refuses are left out.

    Parameters
    ----------
    estimator : fitted SelectiveClassifier, or a Pipeline that ends in one
    X, y : labelled rows that it has not seen
    """
    while isinstance(estimator, Pipeline):
        *steps, estimator = (step for _, step in estimator.steps)
        for step in steps:
            # Samplers act during fitting only, though imbalanced-learn's Pipeline has both methods.
            is_sampler = hasattr(step, "fit_resample") and not isinstance(step, Pipeline)
            if not (is_sampler or isinstance(step, str | None)):
                X = step.transform(X)
    if not isinstance(estimator, SelectiveClassifier):
        raise TypeError(
            f"rejection_scorer scores a gate, not a {type(estimator).__name__}. Wrap the model: "
            "SelectiveClassifier(model, review_rate=0.1)."
        )
    decisions = estimator.decide(X)
    labels, uncertainty = (
        decisions.get("decision", decisions["prediction"]),
        decisions["uncertainty"],
    )
    read = uncertainty.notna().to_numpy()
    truth = checked_labels(y, len(read))
    return rejection_curve(truth[read], labels[read].tolist(), uncertainty[read]).area


def score_sets(y_true: ArrayLike, sets: pd.DataFrame) -> pd.Series:
    """How precise and how right class sets are.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        Matched to `sets` by position.
    sets : DataFrame
        One Boolean column per class, as from `Quantifier.predict_set`.

    Returns
    -------
    Series
        `determinacy` is the share of sets with exactly one class, and `set_accuracy` the share
        that hold the true class. `u65` is the mean reward of a set: 1.6/size - 0.6/size² if it
        holds the true class (1 for one class, 0.65 for two), and otherwise 0.
    """
    if not isinstance(sets, pd.DataFrame) or any(dtype.kind != "b" for dtype in sets.dtypes):
        raise TypeError(
            "sets must be a frame with one Boolean column per class, as predict_set returns. "
            "The order is score_sets(y_true, sets)."
        )
    truth = as_labels(y_true, "y_true")
    if not len(truth) == len(sets) > 0:
        raise ValueError(
            "y_true and sets must have the same length, of at least one row; got "
            f"{len(truth)} and {len(sets)}."
        )
    check_comparable(distinct(truth), sets.columns.tolist(), "the columns of sets")
    chosen = sets.to_numpy(bool)
    column = sets.columns.astype(object).get_indexer(truth.astype(object))
    holds = (column >= 0) & chosen[np.arange(len(truth)), column]
    size = chosen.sum(axis=1)
    reward = 1.6 / size[holds] - 0.6 / size[holds] ** 2
    return pd.Series(
        {
            "determinacy": (size == 1).mean(),
            "set_accuracy": holds.mean(),
            "u65": reward.sum() / len(truth),
        }
    )
