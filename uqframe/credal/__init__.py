"""Credal sets, and the solvers that work on any of them."""

from uqframe.credal._set import CredalSet

__all__ = ["CredalSet"]

STORED = {
    "DeltaSet": "_delta:DeltaSet",
    "IntervalSet": "_interval:IntervalSet",
}
