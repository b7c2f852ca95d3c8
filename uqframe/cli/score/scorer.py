"""From a model's rows to the columns of results."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from uqframe._engine.notes import NO_DISAGREEMENT, ONLY_DISAGREEMENT
from uqframe._plugins.catalog import MEASURING
from uqframe.agents import LeviAgent
from uqframe.cli.score.request import Request
from uqframe.cli.terminal import say
from uqframe.decisions import SelectiveClassifier
from uqframe.novelty import NoveltyDetector
from uqframe.quantifier import Quantifier
from uqframe.registry import Registry, catalog_of
from uqframe.tables import take_rows

_STRANGE = 0.01  # the p-value at which a row goes to review
_FEWEST_THRESHOLD_ROWS = 100
_ONLY_DISAGREEMENT = (
    "The split is only the members' disagreement. For one that is tested on held-out rows, use "
    "`uqframe fit`, or --train with --second-opinion."
)
_PYTHON_ADVICE = re.compile(r"(?<=\.) [A-Z][^.]*\w=[^.]*\.$")


@dataclass
class Scorer:
    """Whatever contributes columns. The quantifiers come with a prefix for theirs."""

    quantifiers: list[tuple[str, Quantifier]] = field(default_factory=list)
    gate: SelectiveClassifier | None = None
    detector: NoveltyDetector | None = None
    _notes: dict[str, bool] = field(default_factory=dict)  # whether to show each

    def results(self, X: Any) -> pd.DataFrame:
        frames, unanimous = [], False
        for prefix, quantifier in self.quantifiers:
            frame = quantifier.quantify(X, warn=False)
            frames.append((prefix, frame))
            unanimous |= NO_DISAGREEMENT in frame.attrs["notes"]
        # Members that agree on one chunk are worth no note, unless they do on all.
        self._notes[NO_DISAGREEMENT] = unanimous and self._notes.get(NO_DISAGREEMENT, True)
        if self.gate is not None:
            frames.append(("", self.gate.decide(X)))
        if self.detector is not None:
            frames.append(("", self.detector.assess(X).rename(columns=_novelty_column)))
        columns = {"prediction": frames[0][1]["prediction"]}
        for prefix, frame in frames:
            for note in frame.attrs["notes"]:
                self._notes.setdefault(note, True)
            for name in frame.columns.drop("prediction", errors="ignore"):
                label = prefix + name
                while label in columns:  # a third party's measure may be called anything
                    label += "_"
                columns[label] = frame[name]
        return pd.DataFrame(columns)

    def notes(self) -> list[str]:
        """What was estimated or heuristic so far, less any advice about Python's arguments."""
        shown = (note for note, is_shown in self._notes.items() if is_shown)
        return [
            _ONLY_DISAGREEMENT if ONLY_DISAGREEMENT in note else _PYTHON_ADVICE.sub("", note)
            for note in shown
        ]

    def hide(self, notes: Iterable[str]) -> None:
        self._notes.update(dict.fromkeys(notes, False))


class Recipe:
    """What the user asked for. Names are looked up at once, before any file is read."""

    def __init__(self, request: Request, registry: Registry) -> None:
        self._request, self._registry = request, registry
        self._agent = None if request.delta is None else LeviAgent(request.delta)
        names = dict.fromkeys(request.measures or ["bayes" if self._agent is None else "levi"])
        kinds = {name: catalog_of(registry).find(name, *MEASURING).kind for name in names}
        several = list(kinds.values()).count("decomposition") > 1
        self._groups: list[tuple[str, Any]] = []
        measures: list[str] = []
        for name, kind in kinds.items():
            if kind == "decomposition":
                self._groups.append((f"{name}_" if several else "", name))
                continue
            if not measures:  # one pass through the model serves them all
                self._groups.append(("", measures))
            measures.append(name)

    def scorer(self, model: Any) -> Scorer:
        """The measures on a fitted model, or a saved gate or quantifier as it is."""
        request = self._request
        if isinstance(model, Quantifier | SelectiveClassifier):
            if request.measures or self._agent or request.review_rate or request.novelty:
                raise ValueError(
                    f"{request.model_file} holds a {type(model).__name__}, which has its own "
                    "settings. Leave out --measure, --delta, --review-rate and --novelty, or "
                    "save the model itself."
                )
            if isinstance(model, SelectiveClassifier):
                return Scorer(gate=model.set_params(n_jobs=request.jobs))
            model.n_jobs = request.jobs
            return Scorer([("", model)])
        compose = self._registry.compose
        quantifiers = [
            (prefix, compose(model, measures, agent=self._agent, n_jobs=request.jobs))
            for prefix, measures in self._groups
        ]
        agents = [agent for _, quantifier in quantifiers for agent in quantifier.agents]
        if self._agent is not None and self._agent not in agents:
            warnings.warn(
                "--delta has no effect: none of the measures reads a credal set. Choose one that "
                "does, such as --measure levi.",
                stacklevel=1,
            )
        return Scorer(quantifiers)

    def add_novelty(self, scorer: Scorer, training_rows: Any) -> None:
        ensemble = scorer.quantifiers[0][1].ensemble
        detector = NoveltyDetector(ensemble, random_state=self._request.seed)
        scorer.detector = detector.fit(training_rows)

    def add_review(self, scorer: Scorer, model: Any, rows: Any, training_rows: Any) -> None:
        """Set the threshold on `rows`, a sample of those to be scored, so that the share holds."""
        request = self._request
        gate = SelectiveClassifier(
            _frozen(model),
            review_rate=request.review_rate,
            agent=self._agent,
            n_jobs=request.jobs,
            registry=self._registry,
            random_state=request.seed,
        )
        if request.measures or self._agent:
            gate.set_params(measure=next(iter(scorer.quantifiers[0][1].measures.values())))
        if request.novelty:
            # A quarter of the training rows give the p-values, which cannot be finer than that.
            level = max(min(_STRANGE, gate.review_rate or 0), 1 / (len(training_rows) // 4))
            if level <= (gate.review_rate or 0):
                gate.set_params(novelty=level)
            else:
                say("With so few training rows, novelty is shown but sends no row to review.")
        # Repeating every row of a short file changes no share.
        repeated = np.tile(np.arange(len(rows)), -(-_FEWEST_THRESHOLD_ROWS // len(rows)))
        rows = take_rows(rows, repeated)
        with warnings.catch_warnings():
            if len(np.unique(repeated)) < len(repeated):
                warnings.filterwarnings("ignore", ".* identical rows")
            scorer.gate = gate.fit(rows, reference=training_rows if gate.novelty else None)
        scorer.hide(gate._notes)  # they tell what to expect of rows other than these  # noqa: SLF001


def _frozen(model: Any) -> Any:
    if isinstance(model, list | tuple):
        return [_frozen(member) for member in model]
    return FrozenEstimator(model) if hasattr(model, "fit") else model


def _novelty_column(name: str) -> str:
    return "novelty_reason" if name == "reason" else name
