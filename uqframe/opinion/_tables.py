"""The columns of an opinion's results."""

from typing import Any

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe._math.probability import shannon_entropy, weighted_mean
from uqframe.members import Members
from uqframe.opinion._ensemble import Opinion
from uqframe.opinion._reading import positions
from uqframe.opinion._record import Record

Columns = dict[str, Array]

INTERVAL = ["prediction", "centre", "lower", "upper"]


def assessment(opinion: Opinion, X: Any) -> Columns:
    if opinion.classes is None:
        prediction, estimate = opinion.estimate(X)
        split = _split(estimate.noise, estimate.epistemic(prediction))
        return {"prediction": prediction, "centre": estimate.centre} | split
    members = opinion.members(X)
    assert isinstance(members, Members)
    aleatoric = weighted_mean(shannon_entropy(members.proba), members.weights)
    epistemic = np.maximum(shannon_entropy(members.point) - aleatoric, 0)
    return verdicts(members.prediction, members.point, members.classes) | _split(
        aleatoric, epistemic
    )


def no_assessment(opinion: Opinion) -> Columns:
    none, classes = np.empty(0), opinion.classes
    if classes is None:
        return {"prediction": none, "centre": none} | _split(none, none)
    return verdicts(classes[:0], np.empty((0, len(classes))), classes) | _split(none, none)


def joined(blocks: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([b[name] for b in blocks]) for name in blocks[0]})


def intervals(opinion: Opinion, X: Any, bounds: Array) -> Array:
    prediction, estimate = opinion.estimate(X)
    ends = estimate.centre[:, np.newaxis] + np.outer(estimate.scale, bounds)
    return np.column_stack([prediction, estimate.centre, ends])


def out_of_sample(record: Record, classes: Array | None) -> pd.DataFrame:
    if classes is None:
        columns = {"truth": record.truth, "prediction": record.prediction, "centre": record.pooled}
    else:
        columns = {"truth": classes[record.truth]}
        columns |= verdicts(record.prediction, record.pooled, classes)
    return pd.DataFrame(columns | {"weight": record.weights}, record.index)


def label_issues(record: Record, classes: Array) -> pd.DataFrame:
    columns = {
        "label": classes[record.truth],
        "suggested": classes[record.pooled.argmax(axis=1)],
        "probability": record.support,
    }
    return pd.DataFrame(columns, record.index).sort_values("probability", kind="stable")


def verdicts(prediction: Array, proba: Array, classes: Array) -> Columns:
    chosen = positions(prediction, classes)
    support = np.where(chosen < 0, 0, proba[np.arange(len(proba)), chosen])
    return {
        "prediction": prediction,
        "error_probability": 1 - support,
        "second_opinion": classes[proba.argmax(axis=1)],
    }


def _split(aleatoric: Array, epistemic: Array) -> Columns:
    return {"total": aleatoric + epistemic, "aleatoric": aleatoric, "epistemic": epistemic}
