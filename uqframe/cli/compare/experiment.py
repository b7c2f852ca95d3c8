"""What `uqframe compare` runs: its data sets, models and splits."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from uqframe._engine.threads import thread_count
from uqframe._math.arrays import Array
from uqframe.agents import LeviAgent
from uqframe.cli.models import TableModel, table_registry
from uqframe.cli.options import ReadOptions
from uqframe.cli.reading.labelled import load_labelled
from uqframe.cli.terminal import plain, progress
from uqframe.evaluation import Comparison, compare
from uqframe.evaluation._contenders import choose_contenders
from uqframe.registry import catalog_of

Datasets: TypeAlias = dict[str, tuple[pd.DataFrame, Array]]

_HELD_OUT = 0.3
_PAPER_MEASURES = ("bayes", "levi-gh", "levi-ent")


class Experiment:
    """The command's settings. Every name is looked up at once, before any file is read."""

    def __init__(
        self,
        *,
        models: Sequence[str],
        measures: Sequence[str],
        paper: bool,
        runs: int | None,
        delta: float | None,
        review_rate: float,
        seed: int,
        jobs: int | None,
    ) -> None:
        registry = table_registry()
        estimators = {name: registry.model(name)(seed) for name in models or ["rf"]}
        self._options: dict[str, Any] = {
            "measures": measures or (_PAPER_MEASURES if paper else None),
            "agent": None if delta is None else LeviAgent(delta),
            "review_rate": review_rate,
            "n_jobs": jobs,
            "registry": registry,
        }
        if measures:
            choose_contenders(catalog_of(registry), measures)
        if paper:
            if "rf" not in estimators:
                raise ValueError("--paper is a setting of the model rf. Add --model rf.")
            estimators["rf"].set_params(n_estimators=10, max_depth=10)
            self._options.update(adapter=registry.adapter("forest", smoothing=1), data="train")
        self._runs = runs or (100 if paper else 20)
        for estimator in estimators.values():
            # Left alone, LightGBM takes every core in every split, and its threads crawl.
            if hasattr(estimator, "n_jobs"):
                estimator.n_jobs = thread_count(jobs) if self._runs == 1 else 1
        self._models = {name: TableModel(estimator) for name, estimator in estimators.items()}
        self._paper = paper
        self._seed = seed

    def run(self, datasets: Datasets) -> Comparison:
        comparisons = []
        with progress("Comparing", self._runs * len(datasets)) as advance:
            for name, (X, y) in datasets.items():
                splits = self._splits(y, advance)
                try:
                    result = compare(self._models, X, y, cv=splits, dataset=name, **self._options)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from error
                comparisons.append(result)
        return Comparison.concat(comparisons)

    def _splits(self, y: Array, advance: Callable[[int], None]) -> Iterator[Any]:
        sizes = np.unique_counts(y).counts
        can_stratify = sizes.min() > 1 and len(sizes) <= _HELD_OUT * len(y)
        splitter = StratifiedShuffleSplit if can_stratify and not self._paper else ShuffleSplit
        for split in splitter(self._runs, test_size=_HELD_OUT, random_state=self._seed).split(y, y):
            yield split
            advance(1)


def load_datasets(
    files: Sequence[Path], target: str | None, ignore: Sequence[str], reading: ReadOptions
) -> Datasets:
    """Every file's rows and labels by name, so that a bad file stops the run before it starts."""
    if target is None:
        bundled = load_breast_cancer(as_frame=True)
        return {"breast-cancer": (bundled.data, bundled.target_names[bundled.target])}
    named = zip(_names(files), files, strict=True)
    return {name: load_labelled(path, target, ignore, reading) for name, path in named}


def _names(files: Sequence[Path]) -> list[str]:
    """Each file's stem or, where stems are shared, as much of its path as tells it apart."""
    path, times = Counter(file.resolve() for file in files).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{path} is given {times} times. Name each file once.")
    stems = [_stem(file) for file in files]
    names = []
    for file, stem in zip(files, stems, strict=True):
        namesakes = [f.absolute() for f, s in zip(files, stems, strict=True) if s == stem]
        if len(namesakes) > 1:
            stem = file.absolute().relative_to(os.path.commonpath(namesakes)).as_posix()
        names.append(plain(stem))
    return numbered_apart(names)


def _stem(file: Path) -> str:
    if str(file) == "-":
        return "stdin"
    return (file.with_suffix("") if file.suffix.lower() == ".gz" else file).stem


def numbered_apart(names: Sequence[str]) -> list[str]:
    """Add -2, -3, ... to names that repeat, in any letter case, as some file systems have none."""
    taken: dict[str, str] = {}
    for name in names:
        candidates = (name, *(f"{name}-{number}" for number in range(2, len(names) + 1)))
        free = next(candidate for candidate in candidates if candidate.casefold() not in taken)
        taken[free.casefold()] = free
    return list(taken.values())
