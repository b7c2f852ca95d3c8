"""The Quantifier: a model, agents and measures, put together and ready for rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from uqframe import dask
from uqframe._arrays import Array, weight_rows
from uqframe._likelihood import class_indices, gather_evidence, posterior
from uqframe._plan import Believer, Plan
from uqframe._rows import as_rows, count_rows, index_of, is_dask, slice_rows
from uqframe._source import Source
from uqframe._threads import progress_bar, thread_count
from uqframe._warn import warn
from uqframe.agents import BayesianAgent, LeviAgent
from uqframe.beliefs import Belief
from uqframe.credal import CredalSet
from uqframe.credal._class_sets import check_rule
from uqframe.errors import UnknownNameError, UnsupportedModelError
from uqframe.interfaces import Ensemble
from uqframe.members import Evidence, Members
from uqframe.storage import Versioned

if TYPE_CHECKING:
    import pandas as pd

_COLLAPSED_WEIGHT = 0.98
_NO_DISAGREEMENT = (
    "The members never disagree on these rows, so epistemic uncertainty is 0 for that reason, "
    "not because the model knows them well. Use several members that differ, as in a forest or "
    "models trained on different samples."
)


class Quantifier(Versioned):
    """Measures one model's uncertainty. Made by `compose`; it pickles, and is thread-safe.

    Attributes
    ----------
    ensemble : Ensemble
        The bound model.
    classes : array
        The model's class labels.
    n_jobs : int or None
        The threads that each call uses.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        description: str,
        plan: Plan,
        data: tuple[Any, Any] | None,
        n_jobs: int | None,
    ) -> None:
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        self._source = Source(ensemble, description)
        self._plan = plan
        self._notes = list(ensemble.notes)
        self._evidence = None if data is None else self._weigh(data)

    @property
    def ensemble(self) -> Ensemble:
        return self._source.ensemble

    @property
    def classes(self) -> Array:
        return np.asarray(self.ensemble.classes)

    def __repr__(self) -> str:
        return f"<Quantifier of {', '.join(self._plan.labels)} by {self._source.description}>"

    def quantify(self, X: Any, *, progress: bool = False) -> pd.DataFrame:
        """The model's `prediction` for each row, then one column per measure.

        The frame has the index of `X`, and ``attrs["notes"]`` lists what is estimated or
        heuristic. A Dask frame or array gives a lazy Dask frame.
        """
        if is_dask(X):
            return dask.quantify_lazily(self, X)
        frame, unanimous = self._quantify(X, progress, thread_count(self.n_jobs))
        if unanimous:
            frame.attrs["notes"].append(_NO_DISAGREEMENT)
            warn(_NO_DISAGREEMENT)
        return frame

    def members(self, X: Any) -> Members:
        """Every member's probabilities on every row, with the adapter's weights. Up to 2 GiB."""
        members = self._source.all_members(as_rows(X), thread_count(self.n_jobs))
        return members._given(self._evidence)

    def bounds(self, X: Any) -> pd.DataFrame:
        """Each class's lower and upper probability, in the columns ("lower" | "upper", class)."""
        import pandas as pd

        columns = pd.MultiIndex.from_product([["lower", "upper"], self.classes])
        return self._credal_frame(X, lambda credal: np.hstack(credal.bounds()), columns, float)

    def predict_set(
        self, X: Any, rule: Literal["maximality", "interval-dominance"] = "maximality"
    ) -> pd.DataFrame:
        """The classes that the credal set cannot rule out, as one Boolean column per class.

        The sets carry no guarantee that they hold the true class.
        """
        check_rule(rule)
        frame = self._credal_frame(X, lambda credal: credal.class_set(rule), self.classes, bool)
        frame.attrs["notes"].append("These class sets carry no coverage guarantee.")
        return frame

    def _quantify(self, X: Any, progress: bool, threads: int) -> tuple[pd.DataFrame, bool]:
        """The frame, and whether epistemic uncertainty is 0 only because members are alike."""
        from uqframe import _sums

        plan = self._plan
        believers = plan.believers
        if any(believer.needs_members for believer in believers):
            self._require_members()
        # Other agents may have doubts of their own.
        needs_variety = any(isinstance(b.agent, BayesianAgent | LeviAgent) for b in believers)

        def measure(members: Members) -> _Block:
            beliefs = {id(b): b.believe(members._given(self._evidence)) for b in believers}
            values = np.zeros((len(members), len(plan.labels)))
            for column in plan.columns:
                belief = beliefs[id(column.believer)]
                values[:, plan.labels.index(column.label)] = column.values(belief)
            alike = needs_variety and not _sums.any_disagreement(
                members.proba, weight_rows(members.weights)
            )
            return _Block.of(members, values, list(beliefs.values()), alike)

        X = as_rows(X)
        blocks = self._run(measure, X, progress, threads)
        frame = self._frame(blocks, X, plan.labels, float)
        predictions = [block.prediction for block in blocks] or [self.classes[:0]]
        frame.insert(0, "prediction", np.concatenate(predictions))
        return frame, bool(blocks) and all(block.alike for block in blocks)

    def _credal_believer(self) -> Believer:
        self._require_members()
        if self._plan.credal_believer is None:
            raise UnknownNameError(
                "No single agent in the registry produces a CredalSet. Compose with agent=."
            )
        return self._plan.credal_believer

    def _credal_frame(
        self, X: Any, read: Callable[[CredalSet], Array], columns: Any, dtype: type
    ) -> pd.DataFrame:
        believer = self._credal_believer()

        def solve(members: Members) -> _Block:
            credal = believer.believe(members._given(self._evidence))
            assert isinstance(credal, CredalSet)
            return _Block.of(members, read(credal), [credal])

        X = as_rows(X)
        blocks = self._run(solve, X, progress=False, threads=thread_count(self.n_jobs))
        return self._frame(blocks, X, columns, dtype)

    def _run(
        self, work: Callable[[Members], _Block], X: Any, progress: bool, threads: int
    ) -> list[_Block]:
        blocks = []
        with progress_bar(count_rows(X), "Quantifying", progress) as advance:
            for block in self._source.map(work, X, threads):
                blocks.append(block)
                advance(len(block.values))
        return blocks

    def _frame(self, blocks: list[_Block], X: Any, columns: Any, dtype: type) -> pd.DataFrame:
        import pandas as pd

        parts = [block.values for block in blocks] or [np.empty((0, len(columns)), dtype)]
        frame = pd.DataFrame(np.concatenate(parts), index_of(X), columns, copy=False)
        notes = self._notes + [note for block in blocks for note in block.notes]
        frame.attrs["notes"] = list(dict.fromkeys(notes))
        return frame

    def _require_members(self) -> None:
        if self.ensemble.point_only:
            raise UnsupportedModelError(
                "This model is not an ensemble that uqframe can read, so it has no epistemic "
                "uncertainty to measure. Ask for 'probabilistic' or its measures (entropy, "
                "least_confidence, margin), or bag it: "
                "sklearn.ensemble.BaggingClassifier(model, n_estimators=20).fit(X, y). "
                + " ".join(self.ensemble.notes)
            )

    def _weigh(self, data: tuple[Any, Any]) -> Evidence | None:
        if not (isinstance(data, tuple | list) and len(data) == 2):
            raise TypeError("data= takes a pair (X, y) of rows and their labels.")
        X = as_rows(data[0])
        truth = class_indices(data[1], self.classes, count_rows(X))
        if self.ensemble.max_members is not None:
            self._notes.append("data= is not used: these members differ from row to row.")
            return None
        blocks = self._source.map(lambda members: members, X, thread_count(self.n_jobs))
        evidence = gather_evidence(blocks, truth)
        self._warn_of_collapse(X, evidence)
        return evidence

    def _warn_of_collapse(self, X: Any, evidence: Evidence) -> None:
        believers = [*self._plan.believers, self._plan.credal_believer]
        if not any(b and getattr(b.agent, "likelihood", None) == "joint" for b in believers):
            return
        prior = self._source.members(slice_rows(X, 0, 1)).weights
        weights = posterior(prior, evidence, "joint")
        if np.count_nonzero(prior) > 1 and weights.max() > _COLLAPSED_WEIGHT:
            self._notes.append(
                f"The joint likelihood puts {weights.max():.1%} of the weight on one member, "
                "which erases epistemic uncertainty. Use likelihood='per-row'."
            )
            warn(self._notes[-1])


@dataclass(frozen=True)
class _Block:
    """The little that is kept of a block once its members and beliefs are dropped."""

    prediction: Array
    values: Array
    notes: list[str]
    alike: bool

    @classmethod
    def of(
        cls, members: Members, values: Array, beliefs: Sequence[Belief], alike: bool = False
    ) -> _Block:
        notes = [note for belief in beliefs for note in belief._notes]
        return cls(members.prediction, values, notes, alike)
