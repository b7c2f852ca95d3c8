"""The gate, which decides the rows that a model is sure of and sends the rest to a person."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from uqframe._engine.notes import for_any_batch
from uqframe._math.arrays import Array
from uqframe._plugins.choosing import Adapters, Agents
from uqframe.decisions import _goals, _report, _training
from uqframe.decisions._limits import above
from uqframe.errors import UnsupportedModelError, warn
from uqframe.interfaces import Measure
from uqframe.members import Members
from uqframe.novelty._detector import NoveltyDetector, detector_for_level
from uqframe.quantifier import Quantifier
from uqframe.registry import Registry, or_default
from uqframe.storage import Versioned
from uqframe.tables import Schema, as_rows, count_rows, index_of, take_rows, to_pandas
from uqframe.tables._containers import labels_of
from uqframe.tables._fitting import learn_rows
from uqframe.tables._hashing import hash_rows

_FEWEST_ROWS = 10


class SelectiveClassifier(Versioned, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that sends the rows it is least sure of to review.

    Parameters
    ----------
    estimator : classifier, or a list of them
        A clone is fitted on some rows, and the threshold is set on the others. A
        ``FrozenEstimator`` or a native Booster is used as it is, and all rows set the threshold.
    measure : str or Measure
        What ranks the rows. Ties go by the model's confidence, then by a hash of the row.
    review_rate : float, optional
        The share of rows to send to review. Give either this or `max_error`.
    max_error : float or mapping, optional
        The error allowed among automatic decisions, or that for each predicted class, where 1
        means no limit. If no threshold qualifies, all those rows go to review, with a warning.
    confidence : float
        The probability with which `max_error` holds, for all classes at once.
    novelty : float, optional
        Also review rows whose `NoveltyDetector` p-value is at most this, such as 0.01.
    holdout : float
        The share of rows that is kept from the estimator, to set the threshold.
    agent, adapter, n_jobs, registry
        As for `compose`.
    random_state : int, RandomState or None
        Seeds the split and the hash, but not the estimator.

    Attributes
    ----------
    estimator_ : the fitted model
    classes_ : array
    threshold_ : float, or a dict by predicted class if `max_error` is a mapping
        Rows of greater uncertainty go to review.
    quantifier_ : Quantifier
    detector_ : NoveltyDetector or None
    """

    format_version = 2

    def __init__(
        self,
        estimator: Any,
        *,
        measure: str | Measure = "least_confidence",
        review_rate: float | None = None,
        max_error: float | Mapping[Any, float] | None = None,
        confidence: float = 0.95,
        novelty: float | None = None,
        holdout: float = 0.25,
        agent: Agents = None,
        adapter: Adapters = None,
        n_jobs: int | None = None,
        registry: Registry | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.measure = measure
        self.review_rate = review_rate
        self.max_error = max_error
        self.confidence = confidence
        self.novelty = novelty
        self.holdout = holdout
        self.agent = agent
        self.adapter = adapter
        self.n_jobs = n_jobs
        self.registry = registry
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, reference: Any = None) -> Self:
        """Fit the estimator, unless it is frozen, and set the threshold on rows it has not seen.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y : labels, optional
            A frozen model with a `review_rate` needs none.
        reference : rows, optional
            What `novelty` compares with; by default the rows that the estimator is fitted on. For
            a frozen model, give its training rows, or half of `X` is set aside to stand for them.
        """
        X = as_rows(X)
        labels = self._check_fit(X, y, reference)
        random = check_random_state(self.random_state)
        seed = int(random.randint(2**31 - 1))

        held = np.ones(count_rows(X), bool)
        if labels is not None and _training.needs_fitting(self.estimator):
            held = _training.hold_out(labels, self.holdout, random)
        elif self.novelty is not None and reference is None:
            held = _training.hold_out(
                np.zeros(len(held)) if labels is None else labels, 0.5, random
            )
        training = None if held.all() else take_rows(X, np.flatnonzero(~held))
        model = _training.fitted(
            self.estimator, training, None if labels is None else labels[~held]
        )
        quantifier = or_default(self.registry).compose(
            model, [self.measure], agent=self.agent, adapter=self.adapter, n_jobs=self.n_jobs
        )
        if quantifier.classes is None:
            raise UnsupportedModelError(
                "A gate decides between classes, and this model is a regressor. Rank its rows by "
                "the total variance of a SecondOpinion, or use its predict_interval."
            )
        schema, X = learn_rows(X, quantifier.ensemble.schema)
        detector = None
        if self.novelty is not None:
            ordinary = training if reference is None else reference
            detector = detector_for_level(quantifier.ensemble, ordinary, self.novelty, seed)

        rows = random.permutation(np.flatnonzero(held))
        truth = None if labels is None else _every_class(labels[rows], quantifier.classes)
        trial = self._try(quantifier, detector, take_rows(X, rows), truth, seed, schema)
        if self.max_error is None:
            outcome = _goals.meet_rate(trial, float(self.review_rate or 0))
        else:
            outcome = _goals.meet_error(trial, self.max_error, self.confidence)
        for message in outcome.warnings:
            warn(message)

        # Only now is anything stored, so a fit that fails leaves the last one whole.
        validate_data(self, to_pandas(X), skip_check_array=True)
        self._schema = schema
        self.estimator_, self.quantifier_, self.detector_ = model, quantifier, detector
        self.classes_ = quantifier.classes
        thresholds = outcome.limits[:, 0].tolist()
        by_class = dict(zip(trial.classes, thresholds, strict=True))
        self.threshold_ = by_class if isinstance(self.max_error, Mapping) else thresholds[0]
        self._limits, self._seed, self._level = outcome.limits, seed, self.novelty
        self._notes = outcome.notes + outcome.warnings
        review = trial.strange | above(trial.keys, outcome.limits[trial.predicted])
        self._counts = None if truth is None else self._tally(truth, trial.predicted, review)
        return self

    def decide(self, X: Any) -> pd.DataFrame:
        """Each row's `prediction` and `uncertainty`, whether to `review` it, and the `reason`.

        The reason is empty for an automatic decision. The frame has the index of `X`, and
        ``attrs["notes"]``. A row's result does not depend on the rows that come with it.
        """
        X = self._checked_rows(X)
        scores = self._scores(X)
        uncertainty = scores.iloc[:, 1].to_numpy()
        limits = self._limits[self._predicted(scores)]
        review = uncertainty > limits[:, 0]
        if len(tied := np.flatnonzero(uncertainty == limits[:, 0])):
            keys = _keys(
                self.quantifier_, take_rows(X, tied), uncertainty[tied], self._seed, self._schema
            )
            review[tied] = above(keys, limits[tied])

        reasons = np.full(len(review), "", object)
        doubtful = zip(uncertainty[review].tolist(), limits[review, 0].tolist(), strict=True)
        reasons[review] = [_too_uncertain(value, limit) for value, limit in doubtful]
        notes = for_any_batch(scores.attrs["notes"]) + self._notes
        if self.detector_ is not None:
            novelty = self.detector_.assess(X)
            strange = novelty["p_value"].to_numpy() <= self._level
            reasons[strange & review] += "; "
            reasons[strange] += "strange row: " + novelty["reason"].to_numpy(object)[strange]
            review |= strange
            notes += novelty.attrs["notes"]

        columns = {"uncertainty": uncertainty, "review": review, "reason": reasons}
        decisions = pd.DataFrame(columns, index_of(X)).astype({"reason": str})
        decisions.insert(0, "prediction", scores["prediction"].to_numpy())
        decisions.attrs["notes"] = notes
        return decisions

    def report(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """What review does to each class, on labelled rows: by default the held-out ones.

        Returns
        -------
        DataFrame
            A line for each class, then one for "all". Of a class's `rows`, `coverage` is the share
            decided automatically; `recall` is the share predicted rightly, and `recall_kept` that
            among the automatic ones. `error_kept` is the error among automatic predictions *of*
            the class, which is what `max_error` limits.
        """
        check_is_fitted(self)
        counts, notes = self._counts, ["These are the rows that set the threshold.", *self._notes]
        if X is not None and y is not None:
            decisions = self.decide(X)
            labels = _training.checked_labels(y, len(decisions))
            truth = _training.class_positions(labels, self.classes_)
            counts = self._tally(truth, self._predicted(decisions), decisions["review"].to_numpy())
            notes = decisions.attrs["notes"]
        elif X is not None or y is not None or counts is None:
            raise ValueError("This report needs rows and their labels: call report(X, y).")
        table = _report.by_class(counts, self.classes_)
        table.attrs["notes"] = notes
        return table

    def predict(self, X: Any) -> Array:
        """The model's own label for every row, also for those that `decide` sends to review."""
        X = self._checked_rows(X)
        return _read(self.quantifier_, X, lambda members: members.prediction)

    def predict_proba(self, X: Any) -> Array:
        """The model's own probabilities."""
        X = self._checked_rows(X)
        return _read(self.quantifier_, X, lambda members: members.point)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(model := _training.thawed(self.estimator), BaseEstimator):
            inner = get_tags(model).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _check_fit(self, X: Any, y: Any, reference: Any) -> Array | None:
        """Refuse what is wrong before any slow work starts, and return the labels."""
        _goals.check_goal(self.review_rate, self.max_error, self.confidence, self.novelty)
        _goals.check_share("holdout", self.holdout)
        if not isinstance(self.measure, Measure):
            or_default(self.registry).measure(self.measure)
        if reference is not None and self.novelty is None:
            raise ValueError("reference= serves only to find strange rows. Set novelty=0.01, say.")
        if y is None and (self.max_error is not None or _training.needs_fitting(self.estimator)):
            raise ValueError(
                "This gate requires y to be passed, but the target y is None. Only a "
                "FrozenEstimator or a native Booster with a review_rate needs no labels."
            )
        rows = count_rows(X)
        labels = None if y is None else _training.checked_labels(y, rows)
        if rows < _FEWEST_ROWS:
            raise ValueError(
                f"Too few rows to set a threshold: got n_samples={rows}, and it takes at least "
                f"{_FEWEST_ROWS}. Hundreds are better."
            )
        return labels

    def _try(
        self,
        quantifier: Quantifier,
        detector: NoveltyDetector | None,
        X: Any,
        truth: Array | None,
        seed: int,
        schema: Schema | None,
    ) -> _goals.HeldOut:
        scores = quantifier.quantify(X)
        predicted = _training.class_positions(scores["prediction"].to_numpy(), quantifier.classes)
        none = np.zeros(len(scores), bool)
        return _goals.HeldOut(
            classes=quantifier.classes.tolist(),
            keys=_keys(quantifier, X, scores.iloc[:, 1].to_numpy(), seed, schema),
            predicted=predicted,
            wrong=none if truth is None else truth != predicted,
            strange=detector.assess(X)["p_value"].to_numpy() <= self.novelty if detector else none,
        )

    def _checked_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._schema is None:
            return as_rows(X)
        X = self._schema.rows(X)
        if len(getattr(X, "shape", ())) == 2 and not (self._schema.names and labels_of(X)):
            validate_data(self, to_pandas(X), skip_check_array=True, reset=False)  # its own words
        return self._schema.match(X)

    def _scores(self, X: Any) -> pd.DataFrame:
        quantifier = self.quantifier_
        if quantifier.n_jobs != self.n_jobs:
            quantifier = copy.copy(quantifier)
            quantifier.n_jobs = self.n_jobs
        # Members that agree are worth a warning in `fit`, but not on every small batch.
        return quantifier.quantify(X, warn=False)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1 and "quantifier_" in state:
            count, names = state.get("n_features_in_"), tuple(state.get("feature_names_in_", ()))
            state["_schema"] = Schema(count, names or None) if count else None
        return state

    def _predicted(self, frame: pd.DataFrame) -> Array:
        return _training.class_positions(frame["prediction"].to_numpy(), self.classes_)

    def _tally(self, truth: Array, predicted: Array, review: Array) -> Array:
        return _report.tally(truth, predicted, review, len(self.classes_))


def _read(quantifier: Quantifier, X: Any, part: Callable[[Members], Array]) -> Array:
    blocks = list(quantifier.map(part, X))
    return np.concatenate(blocks or [part(quantifier.members(X))])


def _keys(
    quantifier: Quantifier, X: Any, uncertainty: Array, seed: int, schema: Schema | None
) -> Array:
    doubt = _read(quantifier, X, lambda members: 1 - members.point.max(axis=1))
    return np.column_stack(
        [uncertainty, doubt, hash_rows(X, seed, schema.unused if schema else ())]
    )


def _every_class(labels: Array, classes: Array) -> Array:
    truth = _training.class_positions(labels, classes)
    if missing := np.delete(classes, truth).tolist():
        raise ValueError(
            f"The classes {missing[:10]} are missing from the rows that set the threshold, so "
            "nothing shows what review does to them. Give rows of every class."
        )
    return truth


def _too_uncertain(value: float, limit: float) -> str:
    if limit == -np.inf:
        return "no threshold meets the goal, so every such prediction goes to review"
    shown, most = f"{value:.3g}", f"{limit:.3g}"
    if shown == most:
        return f"too uncertain: {shown} is right at the limit"
    return f"too uncertain: {shown} is above the limit of {most}"
