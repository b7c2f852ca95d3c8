"""How well a measure of uncertainty finds a model's mistakes."""

from uqframe.evaluation._compare import compare
from uqframe.evaluation._comparison import Comparison
from uqframe.evaluation._curve import RejectionCurve, rejection_curve

__all__ = ["Comparison", "RejectionCurve", "compare", "rejection_curve"]

STORED = {
    "Study": "_study:Study",
}
