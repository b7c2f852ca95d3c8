"""Warnings that point at the user's own line."""

import inspect
import warnings

from uqframe.errors import UncertaintyWarning


def warn(message: str, category: type[Warning] = UncertaintyWarning) -> None:
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("uqframe."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
