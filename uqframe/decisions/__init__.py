"""From numbers to decisions: review gates, class sets and strange rows."""

from uqframe.decisions._gate import SelectiveClassifier
from uqframe.decisions._plot import plot_credal_set
from uqframe.decisions._scoring import rejection_scorer, score_sets

__all__ = [
    "SelectiveClassifier",
    "plot_credal_set",
    "rejection_scorer",
    "score_sets",
]
