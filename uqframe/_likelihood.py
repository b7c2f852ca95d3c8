"""Weighting members by how well they predict labelled rows."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from uqframe._arrays import Array, normalised, read_only
from uqframe.members import Evidence, Members

Likelihood: TypeAlias = Literal["per-row", "joint"]

# A likelihood that underflows must not turn a present member into an absent one.
_SMALLEST_WEIGHT = 1e-150


def check_likelihood(likelihood: object) -> None:
    if likelihood not in get_args(Likelihood):
        raise ValueError(f"likelihood must be 'per-row' or 'joint'; got {likelihood!r}.")


def class_indices(y: Any, classes: Array, rows: int) -> Array:
    """Each label's position among the model's classes."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in {(rows,), (rows, 1)} or rows == 0:
        raise ValueError(
            f"data= needs at least one row, and one label per row; got {rows} rows and labels "
            f"of shape {labels.shape}."
        )
    position = {label: index for index, label in enumerate(classes.tolist())}
    unseen = [label for label in dict.fromkeys(labels.flat) if label not in position]
    if unseen:
        raise ValueError(
            f"data= holds labels that the model never saw: {unseen[:5]}. Its classes are "
            f"{classes.tolist()[:20]}. Drop those rows, or encode the labels as in training."
        )
    return np.array([position[label] for label in labels.flat])


def gather_evidence(blocks: Iterable[Members], truth: Array) -> Evidence:
    """Sum each member's log probability of the true class over consecutive blocks of rows."""
    sums = []
    done = 0
    for members in blocks:
        rows = np.arange(len(members))
        of_truth = members.proba[rows, :, truth[done + rows]]
        sums.append(np.log(np.maximum(of_truth, np.finfo(np.float64).eps)).sum(axis=0))
        done += len(members)
    return Evidence(np.sum(sums, axis=0), done)


def posterior(prior: Array, evidence: Evidence | None, likelihood: Likelihood) -> Array:
    """The adapter's weights times the likelihood, in the shape of `prior`."""
    if evidence is None:
        return prior
    log_likelihood = evidence.log_likelihood / (evidence.rows if likelihood == "per-row" else 1)
    with np.errstate(divide="ignore"):
        log_weights = np.log(prior) + log_likelihood
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return read_only(normalised(np.where(prior > 0, np.maximum(weights, _SMALLEST_WEIGHT), 0)))
