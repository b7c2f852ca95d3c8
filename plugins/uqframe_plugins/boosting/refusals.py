"""The errors that every library's reader gives."""

from typing import Any

import uqframe as uq
from uqframe_plugins._shared.libraries import OtherTaskError


def wrong_objective(model: Any, objective: str, task: str | None = None) -> Exception:
    """`task` is what the objective is for, where that is neither classes nor a number."""
    start = f"This {type(model).__name__} has the objective {objective!r}, which"
    if task:
        return OtherTaskError(
            f"{start} is for {task}. uqframe does not support {task}: it measures the uncertainty "
            "of a class or a number."
        )
    return uq.UnsupportedModelError(
        f"{start} gives nothing that uqframe can read as class probabilities or as a number. Fit "
        "a classifier with a built-in log loss, or a regressor."
    )


def several_targets(model: Any) -> Exception:
    return OtherTaskError(
        f"This {type(model).__name__} predicts several targets or quantiles (multi-output), and "
        "uqframe measures one number per row. Fit one model for each."
    )


def no_trees(model: Any) -> Exception:
    return uq.UnsupportedModelError(
        f"This {type(model).__name__} is not fitted, or holds no trees. Fit or load it first."
    )
