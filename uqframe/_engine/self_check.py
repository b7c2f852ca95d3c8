"""Holding what an adapter reads against the model's own output."""

from typing import Any

import numpy as np

from uqframe.errors import UnsupportedModelError
from uqframe.interfaces import Ensemble
from uqframe.members import AnyMembers, NumericMembers
from uqframe.tables import take_rows

CHECKED_ROWS = 64
_TOLERANCE = 1e-4  # well above what float32 sums over thousands of trees can lose


def error_of(ensemble: Ensemble, members: AnyMembers, X: Any) -> float:
    """How far the members of the first rows are from the model's own output; 0 if they agree."""
    members = members[:CHECKED_ROWS]
    try:
        own = np.asarray(ensemble.own_output(take_rows(X, slice(CHECKED_ROWS))), np.float64)
    except UnsupportedModelError:  # it is an offer
        return 0.0
    scale = 1.0
    if isinstance(members, NumericMembers):
        own, scale = own.ravel(), float(np.abs(members.means).max())
    if own.shape != members.point.shape:
        return np.inf
    errors = np.abs(own - members.point)
    error = float(errors[~np.isnan(errors)].max(initial=0))
    return error if error > _TOLERANCE * scale else 0.0


def refusal(description: str, X: Any, error: float) -> Exception:
    gap = "has another shape" if np.isinf(error) else f"is {error:.2g} away"
    return UnsupportedModelError(
        f"uqframe cannot reproduce this model: on the first rows of this {type(X).__name__}, the "
        f"model's own output {gap} from what the adapter {description} reads. It may use a custom "
        "objective, or an option or a library release that the adapter does not know. Pass several "
        "such models as a list, or use adapter='classifier' for the model's own output."
    )
