"""From a booster's margins to what it predicts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uqframe.storage import Versioned
from uqframe_plugins._shared.arrays import Array, frozen


@dataclass(frozen=True)
class Link(Versioned):
    """From margins to probabilities. Sigmoids of several margins are divided by their sum."""

    kind: Literal["sigmoid", "softmax"]
    slope: float = 1.0

    def __call__(self, margins: Array) -> Array:
        """(rows, margins, members) to (rows, members, classes)."""
        rows, width, members = margins.shape
        if width == 1:
            from uqframe_plugins.boosting import kernels

            odds, proba = np.empty(margins.size), np.empty((rows, members, 2))
            kernels.log_odds_against(frozen(margins.ravel()), float(self.slope), odds)
            kernels.two_classes(np.exp(odds, out=odds), proba.ravel())
            return proba
        logs = margins if self.kind == "softmax" else -np.logaddexp(0.0, -self.slope * margins)
        scores = np.exp(logs - logs.max(axis=1, keepdims=True))
        scores /= scores.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(scores.transpose(0, 2, 1))


@dataclass(frozen=True)
class NumericLink(Versioned):
    """From margins to a regressor's number.

    "normal" has two margins: the mean, and the logarithm of the noise's standard deviation.
    """

    kind: Literal["identity", "exp", "logistic", "softplus", "signed-square", "normal"]
    slope: float = 1.0

    def __call__(self, margins: Array) -> Array:
        """(rows, margins, members) to (rows, members)."""
        margin: Array = self.slope * margins[:, 0]
        match self.kind:
            case "exp":
                margin = np.exp(margin)
            case "logistic":
                margin = np.exp(-np.logaddexp(0.0, -margin))
            case "softplus":
                margin = np.logaddexp(0.0, margin)
            case "signed-square":
                margin = margin * np.abs(margin)
        return margin

    def variances(self, margins: Array) -> Array | None:
        """The noise, where the model has learned it. A loss only assumes its shape."""
        return np.exp(2 * margins[:, 1]) if self.kind == "normal" else None
