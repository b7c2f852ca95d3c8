"""The errors and warnings that callers may want to catch by name."""


class UnsupportedModelError(TypeError, ValueError):
    """The model is unfitted, is no classifier, or cannot give what was asked of it."""


class UnknownNameError(ValueError):
    """A name matches nothing in the registry, or more than one thing."""


class PluginError(ValueError):
    """A plugin broke its contract."""


class PluginWarning(UserWarning):
    """A plugin was left out, wholly or in part. Everything else still works."""


class UncertaintyWarning(UserWarning):
    """The numbers are correct, but probably do not mean what the caller hopes."""
