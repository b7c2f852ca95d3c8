"""What `uqframe compare` runs when nothing is chosen. It needs no file and no extra."""

from typing import Any

from sklearn.datasets import load_breast_cancer, load_digits

from uqframe.cli.compare.datasets import Datasets, bundled

SETTINGS: dict[str, Any] = {
    "tasks": ("mistakes", "unseen", "split"),
    "measures": ("bayes", "error_probability"),
    "second_opinion": True,
    "runs": 5,
}


def datasets() -> Datasets:
    return {"breast-cancer": bundled(load_breast_cancer), "digits": bundled(load_digits)}
