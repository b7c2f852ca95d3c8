"""How well a measure of uncertainty finds a model's mistakes."""

from uqframe.evaluation._curve import RejectionCurve, rejection_curve

__all__ = ["RejectionCurve", "rejection_curve"]
