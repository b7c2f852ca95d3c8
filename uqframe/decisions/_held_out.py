"""What a gate made of rows that its model had not seen."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from uqframe._math.arrays import Array
from uqframe.decisions._judge import Judge
from uqframe.decisions._limits import above
from uqframe.decisions._training import class_positions


@dataclass(frozen=True)
class HeldOut:
    """Labels are positions in `classes`, and every array has a line for each row."""

    classes: list[Any]
    keys: Array  # (rows, 3)
    predicted: Array
    decided: Array
    strange: Array  # also those that the model refuses
    truth: Array | None
    notes: tuple[str, ...] = ()
    out_of_fold: bool = False  # the models that judged them are not the final one

    @classmethod
    def of(cls, judge: Judge, X: Any, labels: Array | None) -> Self:
        reading = judge.read(X, with_proba=True)
        classes = judge.quantifier.classes
        return cls(
            classes.tolist(),
            judge.keys(X, reading.uncertainty, reading.proba),
            reading.predicted,
            reading.decided,
            reading.strange,
            None if labels is None else class_positions(labels, classes),
            tuple(reading.notes),
        )

    @classmethod
    def pooled(cls, folds: list[Self], random: np.random.RandomState) -> Self:
        """The rows of all folds, in random order."""
        order = random.permutation(sum(len(fold.keys) for fold in folds))
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(fold, name) for fold in folds])[order]
            for name in ("keys", "predicted", "decided", "strange", "truth")
        }
        return replace(folds[0], out_of_fold=True, **arrays)

    @property
    def wrong(self) -> Array:
        return np.asarray(self.truth != self.decided)

    def reviewed(self, limits: Array) -> Array:
        return np.asarray(self.strange | above(self.keys, limits[self.predicted]))
