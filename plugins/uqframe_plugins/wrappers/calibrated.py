"""CalibratedClassifierCV, which is never unwrapped: that would lose the calibration."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import Schema
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot, given_rows
from uqframe_plugins._shared.libraries import (
    renamed_schema,
    require_fitted,
)
from uqframe_plugins.wrappers.family import WrapperAdapter
from uqframe_plugins.wrappers.schemas import model_schema

_SEVERAL = "Each member is the calibrated classifier of one cross-validation split."
_ONE = (
    "This CalibratedClassifierCV holds one calibrated classifier, so it is one member and has no "
    "epistemic uncertainty. For one member per split, calibrate an unfitted model with "
    "ensemble=True; or pass the model inside, to measure it without its calibration."
)


@dataclass(frozen=True)
class CalibratedAdapter(WrapperAdapter):
    """CalibratedClassifierCV: one member per calibrated classifier."""

    family = ("sklearn.calibration", "CalibratedClassifierCV")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        classifiers = list(model.calibrated_classifiers_)
        return Calibrated(
            classes=np.array(model.classes_),
            schema=model_schema(classifiers[0].estimator),
            classifiers=Snapshot.of(classifiers),
            notes=(_SEVERAL if len(classifiers) > 1 else _ONE,),
        )


@dataclass(frozen=True, eq=False)
class Calibrated(uq.Ensemble, Versioned):
    classes: Array
    schema: Schema | None = field()
    classifiers: Snapshot
    notes: tuple[str, ...]

    def members(self, X: Any) -> uq.Members:
        with self.classifiers.opened() as classifiers:
            each = [given_rows(one.predict_proba, X, self.schema) for one in classifiers]
        # scikit-learn's own order of operations, so that ties fall the same way.
        point = sum(each, np.zeros(each[0].shape)) / len(each)
        return uq.Members(
            np.stack(each, axis=1),
            point=point,
            prediction=self.classes[point.argmax(axis=1)],
            classes=self.classes,
        )

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return renamed_schema(state)
