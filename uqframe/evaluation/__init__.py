"""What a measure of uncertainty is good for: finding mistakes, strange rows and rows to label."""

from uqframe.evaluation._compare import compare
from uqframe.evaluation._comparison import Comparison
from uqframe.evaluation._curve import RejectionCurve, rejection_curve
from uqframe.evaluation._pick import pick

__all__ = ["Comparison", "RejectionCurve", "compare", "pick", "rejection_curve"]

STORED = {
    "Study": "_study:Study",
}
