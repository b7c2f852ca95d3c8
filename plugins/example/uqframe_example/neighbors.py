import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

import uqframe as uq


@dataclass(frozen=True)
class NeighborsAdapter(uq.EnsembleAdapter):
    """A nearest-neighbours classifier as an ensemble: each neighbour is a member."""

    def accepts(self, model: Any) -> bool:
        module = sys.modules.get("sklearn.neighbors")  # not loaded, so not its model
        is_ours = module is not None and isinstance(model, module.KNeighborsClassifier)
        return is_ours and model.weights == "uniform"

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        if not hasattr(model, "classes_") or model.outputs_2d_:
            raise uq.UnsupportedModelError("Fit the model first, on one column of labels.")
        return Neighbors(model)


class Neighbors(uq.Ensemble):
    notes = ("Each neighbour votes for its own class, so aleatoric uncertainty is 0.",)

    def __init__(self, model: Any) -> None:
        self.model = model
        self.classes = model.classes_

    def members(self, X: Any) -> uq.Members:
        votes = self.model._y[self.model.kneighbors(X, return_distance=False)]  # noqa: SLF001
        proba = np.eye(len(self.classes))[votes]
        return uq.Members(proba, prediction=self.model.predict(X), classes=self.classes)

    def own_output(self, X: Any) -> Any:
        return self.model.predict_proba(X)
