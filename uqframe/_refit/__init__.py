"""Fitting a copy of any library's model."""

from uqframe._refit._copying import can_refit, needs_fitting, parts_of, thawed, unfitted_copy
from uqframe._refit._fitting import (
    EncodedLabels,
    fitted_copy,
    params_for_rows,
    takes_weights,
    without_stopping,
)

__all__ = [
    "EncodedLabels",
    "can_refit",
    "fitted_copy",
    "needs_fitting",
    "params_for_rows",
    "parts_of",
    "takes_weights",
    "thawed",
    "unfitted_copy",
    "without_stopping",
]
