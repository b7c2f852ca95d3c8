"""What a gate does to each class."""

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array

ALL = "all"


def tally(truth: Array, predicted: Array, review: Array, classes: int) -> Array:
    """Five counts for each class, from which `by_class` makes its table."""
    right, kept = truth == predicted, ~review
    groups = (truth, truth[right], truth[kept], truth[right & kept], predicted[kept])
    return np.array([np.bincount(group, minlength=classes) for group in groups])


def by_class(counts: Array, classes: Array) -> pd.DataFrame:
    rows, right, kept, right_kept, decided = np.column_stack([counts, counts.sum(axis=1)])
    labels = classes.tolist()
    total = ALL
    while total in labels:
        total = f"({total})"
    with np.errstate(invalid="ignore"):  # a share of no rows is NaN
        columns = {
            "rows": rows,
            "coverage": kept / rows,
            "recall": right / rows,
            "recall_kept": right_kept / kept,
            "error_kept": 1 - right_kept / decided,
        }
    return pd.DataFrame(columns, pd.Index([*labels, total], dtype=object, name="class"))
