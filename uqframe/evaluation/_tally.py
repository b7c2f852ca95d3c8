"""What is kept of each split, and its running totals: a few numbers, however many rows."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from uqframe._math.arrays import Array
from uqframe.evaluation._statistics import Measured, Moments, over_splits


@dataclass(frozen=True)
class Marks:
    """One model's results on one split."""

    figures: dict[str, Array]  # by line: the task's columns, the difference, then the curve
    errors: dict[str, Array] | None = None  # of the figures, if the rows were bootstrapped
    extras: dict[Hashable, Array] = field(default_factory=dict)  # whatever else is averaged
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored_adapter: bool = False


@dataclass(frozen=True)
class Outcome:
    models: dict[str, Marks]
    train_rows: int
    test_rows: int
    test_groups: int


class Tally:
    """Running totals over splits. Its size does not grow with their number."""

    def __init__(self, first: Outcome) -> None:
        self.first = first
        self.sizes = Moments()  # of the training and the held-out rows
        self.warnings: dict[str, None] = {}
        self._figures: dict[str, dict[str, Moments]] = defaultdict(lambda: defaultdict(Moments))
        self._extras: dict[str, dict[Hashable, Moments]] = defaultdict(lambda: defaultdict(Moments))
        self._notes: dict[tuple[str, str], str] = {}
        self.add(first)

    def add(self, outcome: Outcome) -> None:
        self.sizes.add(np.array([outcome.train_rows, outcome.test_rows]))
        for name, marks in outcome.models.items():
            for line, figures in marks.figures.items():
                self._figures[name][line].add(figures)
            for key, values in marks.extras.items():
                self._extras[name][key].add(values)
            self.warnings.update({f"{name}: {text}": None for text in marks.warnings})
            for note in marks.notes + marks.warnings:
                # One example stands for the notes that differ only in a split's own numbers.
                self._notes.setdefault((name, re.sub(r"\d+", "", note)), f"{name}: {note}")

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the standard errors."""
        return (self.sizes.count if self.sizes.count > 1 else self.first.test_groups) - 1

    def estimates(self, model: str) -> dict[str, Measured]:
        """The figures of each line that every split had."""
        marks = self.first.models[model]
        if marks.errors is not None:
            return {line: Measured(marks.figures[line], e) for line, e in marks.errors.items()}
        train_rows, test_rows = self.sizes.mean
        return {
            line: over_splits(moments, test_rows / train_rows)
            for line, moments in self._figures[model].items()
            if moments.count == self.sizes.count
        }

    def extras(self, model: str) -> dict[Hashable, Array]:
        return {key: moments.mean for key, moments in self._extras[model].items()}
