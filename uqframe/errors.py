"""The errors and warnings that callers may want to catch by name."""

import inspect
import warnings

_OURS = ("uqframe.", "uqframe_plugins.")


class UnsupportedModelError(TypeError, ValueError):
    """The model is unfitted, is no classifier, or cannot give what was asked of it."""


class NoAleatoricPartError(UnsupportedModelError):
    """A regressor's members have no variances. The Quantifier adds the cure."""


class UnknownNameError(ValueError):
    """A name matches nothing in the registry, or more than one thing."""


class PluginError(ValueError):
    """A plugin broke its contract."""


class PluginWarning(UserWarning):
    """A plugin was left out, wholly or in part. Everything else still works."""


class UncertaintyWarning(UserWarning):
    """The numbers are correct, but probably do not mean what the caller hopes."""


def warn(message: str, category: type[Warning] = UncertaintyWarning) -> None:
    """Warn, pointing at the user's own line."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
