"""One split's work: fit the models, measure the held-out rows, keep the figures."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from uqframe._engine.notes import NO_DISAGREEMENT, for_any_batch
from uqframe._math.arrays import Array
from uqframe._refit import unfitted_copy
from uqframe.beliefs import Distribution
from uqframe.errors import UnsupportedModelError
from uqframe.evaluation._contenders import Contender
from uqframe.evaluation._figures import Review, curve_figures
from uqframe.evaluation._labels import check_comparable, matches
from uqframe.evaluation._splits import Split
from uqframe.evaluation._statistics import bootstrap_error
from uqframe.interfaces import Agent, EnsembleAdapter
from uqframe.members import Members
from uqframe.quantifier import Quantifier
from uqframe.registry import Registry, assemble, catalog_of
from uqframe.tables import take_rows


@dataclass(frozen=True)
class ModelResult:
    measures: list[str]
    figures: Array  # as `curve_figures` gives them
    error: Array | None  # of the figures, if the rows were bootstrapped
    counts: Array  # `Review.class_counts` for each measure, then for random rejection
    notes: list[str]
    warnings: list[str]
    ignored_adapter: bool


@dataclass(frozen=True)
class Outcome:
    models: dict[str, ModelResult]
    overlaps: dict[tuple[str, str, str], float]  # by model, other model and measure
    train_rows: int
    test_rows: int
    test_groups: int


@dataclass(frozen=True)
class Trial:
    """All that a worker needs. It travels whole with each task, so a lost worker loses nothing."""

    models: dict[str, Any]
    X: Any
    labels: Array  # the distinct ones
    classes: Array  # each row's position among the labels
    groups: Array | None
    contenders: list[Contender]
    optional: bool  # a model without members may leave out the measures that need them
    agents: list[Agent]
    adapters: list[EnsembleAdapter]
    data: Any
    registry: Registry
    review_rate: float

    def run(self, split: Split | None, *, bootstrap: bool = False, threads: int = 1) -> Outcome:
        """Score refitted clones on a split, or else the models as they are on every row."""
        test = np.arange(len(self.classes)) if split is None else split.test
        groups = test if self.groups is None else self.groups[test]
        group_count = len(np.unique(groups))
        if bootstrap and group_count < 2:
            raise ValueError(
                "Standard errors need at least two held-out rows, from at least two groups if "
                "groups= is given. Hold out more."
            )
        results, reviewed = {}, {}
        for name in self.models:
            quantifier, contenders, ignored_adapter = self._quantifier(name, split, threads)
            notes, warnings = self._check_labels(name, quantifier.classes, test, split is None)
            frame = quantifier.quantify(self._rows(name, split), warn=False)
            unanimous = NO_DISAGREEMENT in frame.attrs["notes"]
            frame.attrs["notes"] = for_any_batch(frame.attrs["notes"])
            correct = matches(self.labels[self.classes[test]], np.asarray(frame["prediction"]))
            doubts = np.ascontiguousarray(frame.iloc[:, 1:].to_numpy().T)
            names = [contender.name for contender in contenders]
            reviews = [Review.of(doubt, self.review_rate) for doubt in doubts]
            reviewed[name] = dict(zip(names, reviews, strict=True))
            if len(contenders) < len(self.contenders):
                notes.append("It has no members, so the measures that need them are left out.")
            results[name] = ModelResult(
                measures=names,
                figures=curve_figures(correct, doubts),
                error=_error(correct, doubts, groups) if bootstrap else None,
                counts=self._counts(test, correct, reviews),
                notes=frame.attrs["notes"] + notes,
                warnings=warnings + [NO_DISAGREEMENT] * unanimous,
                ignored_adapter=ignored_adapter,
            )
        train_rows = 0 if split is None else len(split.train)
        return Outcome(results, _overlaps(reviewed), train_rows, len(test), group_count)

    def _rows(self, name: str, split: Split | None) -> Any:
        if split is not None:
            return take_rows(self.X, split.test)
        return self.models[name] if isinstance(self.models[name], Members) else self.X

    def _quantifier(
        self, name: str, split: Split | None, threads: int
    ) -> tuple[Quantifier, list[Contender], bool]:
        from sklearn.exceptions import NotFittedError

        model, data = self.models[name], self.data
        if split is not None:
            training = take_rows(self.X, split.train), self.labels[self.classes[split.train]]
            model = _refitted(name, model, *training)
            data = training if isinstance(data, str) else data

        def compose(contenders: list[Contender]) -> tuple[Quantifier, list[Contender], bool]:
            quantifier, ignored_adapter = assemble(
                catalog_of(self.registry),
                model,
                [contender.request for contender in contenders],
                agent=self.agents,
                adapter=self.adapters,
                data=data,
                n_jobs=threads,
            )
            if any(not issubclass(agent.produces, Distribution) for agent in quantifier.agents):
                if self.optional and quantifier.ensemble.point_only:
                    return compose([c for c in contenders if c.measure.reads is Distribution])
                if quantifier.ensemble.point_only:
                    quantifier.quantify(take_rows(self.X, slice(0)))  # refuses it, with the cure
            return quantifier, contenders, ignored_adapter

        try:
            return compose(self.contenders)
        except NotFittedError as error:
            raise NotFittedError(
                f"Model {name!r} is not fitted. Fit it on other rows first, or pass cv=5 to fit "
                "it on splits of X."
            ) from error
        except UnsupportedModelError as error:
            raise UnsupportedModelError(f"Model {name!r}: {error}") from error

    def _check_labels(
        self, name: str, classes: Array, test: Array, prefit: bool
    ) -> tuple[list[str], list[str]]:
        """Notes and warnings about held-out labels that the model cannot predict."""
        labels, known = self.labels.tolist(), classes.tolist()
        check_comparable(labels, known, f"the classes of model {name!r}")
        present = self.labels[np.unique(self.classes[test])].tolist()
        unseen = [label for label in present if label not in known]
        if not unseen:
            return [], []
        if not prefit:
            rare = "Some splits hold out every row of a class; those rows count as mistakes."
            return [rare], []
        if not set(known) <= set(labels):
            raise ValueError(
                f"y holds labels that model {name!r} never saw ({unseen[:5]}) and lacks some of "
                f"its classes ({known[:20]}). Write the labels as they were in training, or leave "
                "those rows out."
            )
        return [], [f"It never saw the labels {unseen[:5]}, so their rows count as mistakes."]

    def _counts(self, test: Array, correct: Array, reviews: list[Review]) -> Array:
        at_random = Review.of(np.zeros(len(test)), self.review_rate)
        classes, count = self.classes[test], len(self.labels)
        return np.array([r.class_counts(classes, count, correct) for r in [*reviews, at_random]])


def _refitted(name: str, model: Any, X: Any, y: Array) -> Any:
    if isinstance(model, list | tuple):
        return [_refitted(name, member, X, y) for member in model]
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise UnsupportedModelError(
            f"Model {name!r} cannot be refitted: it is not an instance of a scikit-learn "
            "estimator. Pass one, or use cv='prefit' with rows that it was not trained on."
        )
    fresh = unfitted_copy(model)
    if fresh is model:
        raise UnsupportedModelError(
            f"Model {name!r} is frozen, so it cannot be refitted on splits. Use cv='prefit' with "
            "rows that it was not trained on."
        )
    try:
        fresh.fit(X, y)
    except ValueError as error:
        raise ValueError(f"Model {name!r} could not be fitted on a split: {error}") from error
    return fresh


def _error(correct: Array, doubts: Array, groups: Array) -> Array:
    return bootstrap_error(lambda rows: curve_figures(correct[rows], doubts[:, rows]), groups)


def _overlaps(reviewed: dict[str, dict[str, Review]]) -> dict[tuple[str, str, str], float]:
    return {
        (model, other, measure): review.overlap(reviewed[other][measure])
        for model, other in itertools.combinations(reviewed, 2)
        for measure, review in reviewed[model].items()
        if measure in reviewed[other]
    }
