"""Models and steps of no library. Saved quantifiers hold them, so they must keep their names."""

from dataclasses import dataclass

import numpy as np

import uqframe as uq


class Logistic:
    """A classifier by duck typing alone, with a threshold of its own."""

    def __init__(self, slope=1.0, threshold=0.5):
        self.slope, self.threshold = slope, threshold
        self.classes_ = [0, 1]

    def predict_proba(self, X):
        p = 1 / (1 + np.exp(-self.slope * np.asarray(X)[:, 0]))
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.threshold).astype(int)


class Doubler:
    def transform(self, X):
        return 2 * np.asarray(X)


class Replay:
    """Gives the answers that a library's model once gave, to any leading part of the same rows."""

    def __init__(self, model, X):
        self.proba = model.predict_proba(X)
        self.stages = list(model.staged_decision_function(X))

    def predict_proba(self, X):
        return self.proba[: len(X)]

    def staged_decision_function(self, X):
        return (stage[: len(X)] for stage in self.stages)


class ThirdPartyEnsemble(uq.Ensemble):
    classes = np.array([0, 1])
    notes = ("a third party's note",)
    max_members = 3

    def members(self, X):
        slopes = [Logistic(slope).predict_proba(X) for slope in (1, 2, 3)]
        return uq.Members(np.stack(slopes, axis=1), weights=[1, 0, 3])


@dataclass(frozen=True)
class ThirdPartyAdapter(uq.EnsembleAdapter):
    def accepts(self, model):
        return type(model).__name__ == "LogisticRegression"

    def bind(self, model, context):
        return ThirdPartyEnsemble()
