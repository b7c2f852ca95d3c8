"""One data set's results, gathered split by split into tables."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.evaluation._contenders import BASELINE, CONFIDENCE, ORACLE, RANDOM
from uqframe.evaluation._figures import AREA, CURVE, DIFFERENCE, REJECTION
from uqframe.evaluation._statistics import (
    RESAMPLES,
    Estimate,
    Moments,
    joint_margin,
    over_splits,
)
from uqframe.evaluation._trial import Outcome, Trial
from uqframe.storage import Versioned


@dataclass(frozen=True, eq=False)
class Study(Versioned):
    """Plain data: it holds no model and no row."""

    dataset: str
    table: pd.DataFrame
    curves: pd.DataFrame
    by_class: pd.DataFrame
    agreement: pd.DataFrame
    oracle_areas: dict[str, float]
    summaries: dict[str, str]  # what each measure is
    notes: list[str]
    method: str
    review_rate: float
    freedom: int  # degrees of freedom of the standard errors

    @property
    def models(self) -> list[str]:
        return list(self.table["model"].unique())


class Tally:
    """Running totals over splits. Its size does not grow with their number."""

    def __init__(self, trial: Trial, first: Outcome) -> None:
        self._trial = trial
        self._first = first
        self._figures: dict[str, Moments] = defaultdict(Moments)
        self._counts: dict[str, Moments] = defaultdict(Moments)
        self._overlaps = Moments()
        self._sizes = Moments()
        self._notes: dict[tuple[str, str], str] = {}
        self.warnings: dict[str, None] = {}
        self.add(first)

    def add(self, outcome: Outcome) -> None:
        self._overlaps.add(np.array(list(outcome.overlaps.values())))
        self._sizes.add(np.array([outcome.train_rows, outcome.test_rows]))
        for name, result in outcome.models.items():
            self._figures[name].add(result.figures)
            self._counts[name].add(result.counts)
            self.warnings.update({f"{name}: {text}": None for text in result.warnings})
            for note in result.notes + result.warnings:
                # One example stands for the notes that differ only in a split's own numbers.
                self._notes.setdefault((name, re.sub(r"\d+", "", note)), f"{name}: {note}")

    def study(self, dataset: str) -> Study:
        estimates = {name: self._estimate(name) for name in self._first.models}
        splits = self._sizes.count
        freedom = (splits if splits > 1 else self._first.test_groups) - 1

        def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
            frame = pd.concat(frames, ignore_index=True)
            frame.insert(0, "dataset", dataset)
            return frame

        table = joined([self._areas(name, estimate) for name, estimate in estimates.items()])
        return Study(
            dataset=dataset,
            table=with_intervals(table, freedom),
            curves=joined([self._curves(name, estimate) for name, estimate in estimates.items()]),
            by_class=joined([self._by_class(name) for name in estimates]),
            agreement=joined([self._agreement()]),
            oracle_areas={name: float(e.value[-1, AREA]) for name, e in estimates.items()},
            summaries={contender.name: contender.summary for contender in self._trial.contenders},
            notes=list(self._notes.values()),
            method=" ".join([self._design(), *self._settings()]),
            review_rate=self._trial.review_rate,
            freedom=freedom,
        )

    def _estimate(self, model: str) -> Estimate:
        result = self._first.models[model]
        if result.error is not None:
            return Estimate(result.figures, result.error)
        train_rows, test_rows = self._sizes.mean
        return over_splits(self._figures[model], test_rows / train_rows)

    def _measures(self, model: str) -> list[str]:
        return [*self._first.models[model].measures, RANDOM]

    def _areas(self, model: str, estimate: Estimate) -> pd.DataFrame:
        value, error = estimate.value[:-1], estimate.error[:-1]
        kinds = {contender.name: contender.kind for contender in self._trial.contenders}
        _, _, kept, kept_right = self._counts[model].mean.sum(axis=2).T
        return pd.DataFrame(
            {
                "model": model,
                "measure": self._measures(model),
                "accuracy": value[-1, CURVE][0],
                "area": value[:, AREA],
                "area_se": error[:, AREA],
                "kind": [kinds.get(measure, BASELINE) for measure in self._measures(model)],
                "accuracy_kept": kept_right / kept,
                "difference": value[:, DIFFERENCE],
                "difference_se": error[:, DIFFERENCE],
            }
        )

    def _curves(self, model: str, estimate: Estimate) -> pd.DataFrame:
        keys = {"measure": [*self._measures(model), ORACLE], "rejection": REJECTION}
        return _long(
            model, keys, accuracy=estimate.value[:, CURVE], accuracy_se=estimate.error[:, CURVE]
        )

    def _by_class(self, model: str) -> pd.DataFrame:
        rows, right, kept, kept_right = self._counts[model].mean.swapaxes(0, 1)
        keys = {"measure": self._measures(model), "class": self._trial.labels}
        with np.errstate(invalid="ignore"):  # a class with no rows kept has no recall among them
            frame = _long(
                model,
                keys,
                share=rows / rows.sum(axis=1, keepdims=True),
                recall=right / rows,
                coverage=kept / rows,
                recall_kept=kept_right / kept,
            )
        return frame[frame["share"] > 0]

    def _agreement(self) -> pd.DataFrame:
        frame = pd.DataFrame(list(self._first.overlaps), columns=["model", "other", "measure"])
        return frame.assign(overlap=self._overlaps.mean)

    def _design(self) -> str:
        trial, splits = self._trial, self._sizes.count
        train_rows, test_rows = self._sizes.mean
        size = f"{len(trial.classes):,} rows in {len(trial.labels):,} classes."
        if splits > 1:
            return (
                f"{size} Every model was fitted anew on the same {splits:,} splits, each with "
                f"about {train_rows:,.0f} rows to train on and {test_rows:,.0f} held out. Standard "
                "errors allow for the overlap between splits (Nadeau and Bengio's correction)."
            )
        fitting = (
            f"Every model was fitted on {train_rows:,.0f} rows, with {test_rows:,.0f} held out."
            if train_rows
            else "The models came fitted, and all rows are taken to be new to them."
        )
        units = "rows" if trial.groups is None else "groups"
        return (
            f"{size} {fitting} Standard errors come from {RESAMPLES} resamples of the held-out "
            f"{units}, so they say nothing of how another fit would do."
        )

    def _settings(self) -> list[str]:
        trial = self._trial
        sentences = []
        if trial.data is not None:
            rows = "each split's training rows" if isinstance(trial.data, str) else "labelled rows"
            sentences.append(f"Members are weighted by their likelihood on {rows}.")
        if options := [*trial.agents, *trial.adapters]:
            sentences.append(f"Settings: {', '.join(map(repr, options))}.")
        return sentences


def with_intervals(table: pd.DataFrame, freedom: int) -> pd.DataFrame:
    """Add intervals on the differences from plain confidence that hold for the whole table."""
    comparisons = int((table["measure"] != CONFIDENCE).sum())
    margin = joint_margin(table["difference_se"], freedom, comparisons)
    low, high = np.clip([table["difference"] - margin, table["difference"] + margin], -1, 1)
    return table.assign(difference_low=low, difference_high=high)


def _long(model: str, keys: dict[str, Any], **grids: Array) -> pd.DataFrame:
    """One row for each pair of keys, from grids with an axis for each."""
    frame = pd.MultiIndex.from_product([[model], *keys.values()], names=["model", *keys])
    return frame.to_frame(index=False).assign(**{k: grid.ravel() for k, grid in grids.items()})


def notes_of(studies: list[Study]) -> list[str]:
    """Each note once, with its data sets unless it is true of them all."""
    places = defaultdict(list)
    for study in studies:
        for note in study.notes:
            places[note].append(study.dataset)
    return [
        note if len(names) == len(studies) else f"{note} (On {', '.join(names)}.)"
        for note, names in places.items()
    ]
