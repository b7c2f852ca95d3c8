"""The base of the tasks that alter what a model is trained on."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from uqframe._math.arrays import Array
from uqframe.evaluation._bench import Bench, CannotRunError
from uqframe.evaluation._entrant import Entrant, check_refittable
from uqframe.evaluation._splits import Split
from uqframe.evaluation._statistics import pooled_freedom
from uqframe.evaluation._tally import Marks
from uqframe.evaluation.tasks._task import Task, Turn


class TrainingTask(Task):
    """It needs classes, splits, and models that it can refit."""

    needs: ClassVar[str]  # what a split must have
    fewest_splits: ClassVar[int] = 2  # one would hide how much the results vary from fit to fit
    freedom = staticmethod(pooled_freedom)  # five folds alone leave very few

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        if bench.numeric:
            raise CannotRunError("It needs classes, and these models are regressors.")
        if len(bench.labels) < 2:
            raise CannotRunError("It needs at least two classes, and y holds one.")
        for name, model in bench.models.items():
            check_refittable(name, model, wholly=True)

    def mark_all(self, entrants: list[Entrant], turn: Turn) -> dict[str, Marks]:
        assert turn.split is not None
        return {entrant.name: self.mark(entrant, turn.split, turn) for entrant in entrants}

    def groups(self) -> Array:
        return self.bench.kin

    def random(self, split: Split) -> np.random.Generator:
        """The same for every model, and in whatever order the splits run."""
        return np.random.default_rng([self.bench.seed, *split.test[:8]])

    @abstractmethod
    def suits(self, split: Split) -> bool:
        """Whether a split has what the task `needs`. Others are passed over."""

    @abstractmethod
    def mark(self, entrant: Entrant, split: Split, turn: Turn) -> Marks:
        """One model's results on one split."""
