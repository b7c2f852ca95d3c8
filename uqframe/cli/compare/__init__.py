"""`uqframe compare`."""

from uqframe.cli.compare.command import compare

__all__ = ["compare"]
