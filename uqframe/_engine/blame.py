"""Saying whose code an error came from."""

from collections.abc import Iterator
from contextlib import contextmanager

THIRD_PARTY = " of plugin "  # in the description of an item that is not built in


@contextmanager
def blamed_on(description: str) -> Iterator[None]:
    """Name a third party's plugin in what its code raises. The error keeps its type."""
    try:
        yield
    except Exception as error:
        # Of nested plugins, the innermost is to blame.
        if THIRD_PARTY in description and not hasattr(error, "__notes__"):
            error.add_note(f"This came from {description}.")
        raise
