"""Bagging, soft voting and plain lists: one member per model."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import (
    Schema,
    count_rows,
    take_rows,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot
from uqframe_plugins._shared.forwarding import NORMALISED, labels
from uqframe_plugins._shared.libraries import (
    require_fitted,
    required_schema,
)
from uqframe_plugins.wrappers.family import WrapperAdapter
from uqframe_plugins.wrappers.opaque import bind_opaque
from uqframe_plugins.wrappers.schemas import joint_schema

_PROBE_ROWS = 64
_INNER_VALUES = 2**21
_VOTES = (
    "The bagged models have no predict_proba, so each member is a vote of 0 or 1 and aleatoric "
    "uncertainty is 0."
)


class Seat(NamedTuple):
    """One model's place in a committee."""

    ensemble: uq.Ensemble
    classes: Array  # the position of each of its classes among the committee's
    features: Array | None = None  # the columns that it was given, if it is bagged

    def view(self, rows: Any) -> Any:
        return rows if self.features is None else rows[:, self.features]


@dataclass(frozen=True)
class BaggingAdapter(WrapperAdapter):
    """BaggingClassifier: one member per bagged model. Trees are smoothed as a forest's are."""

    family = ("sklearn.ensemble", "BaggingClassifier")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        require_fitted(model)
        votes = not hasattr(model.estimators_[0], "predict_proba")
        seats = []
        for estimator, features in zip(model.estimators_, model.estimators_features_, strict=True):
            inner = bind_opaque(estimator) if votes else _bind_member(estimator, context)
            # Bagging fits its models on the positions of the labels.
            positions = np.asarray(inner.classes).astype(np.intp)
            seats.append(Seat(inner, positions, np.array(features)))
        notes = (_VOTES,) if votes else _notes(seats)
        classes = np.array(model.classes_)
        return Committee(
            classes,
            tuple(seats),
            notes,
            Snapshot.of(model),
            schema=required_schema(model),
            bagged=True,
        )


@dataclass(frozen=True)
class VotingAdapter(WrapperAdapter):
    """VotingClassifier with soft voting: one member per model, with its weight."""

    family = ("sklearn.ensemble", "VotingClassifier")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        if model.voting != "soft":
            raise uq.UnsupportedModelError(
                "This VotingClassifier uses hard voting, which gives no probabilities. Use "
                "voting='soft', or pass its models as a list."
            )
        require_fitted(model)
        classes = np.array(model.classes_)
        positions = np.arange(len(classes))
        seats = tuple(Seat(_bind_member(each, context), positions) for each in model.estimators_)
        weights = None
        if model.weights is not None:
            kept = [estimator != "drop" for _, estimator in model.estimators]
            weights = np.array(model.weights, dtype=float)[kept]
        return Committee(classes, seats, _notes(seats), Snapshot.of(model), weights)


@dataclass(frozen=True)
class ListAdapter(uq.EnsembleAdapter, Versioned):
    """A list of fitted classifiers from any libraries: one member each, aligned by label."""

    def accepts(self, model: Any) -> bool:
        return isinstance(model, list | tuple)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        if not model:
            raise uq.UnsupportedModelError("The list of models is empty. Put fitted models in it.")
        ensembles = [_bind_member(each, context) for each in model]
        known = [np.asarray(ensemble.classes) for ensemble in ensembles]
        classes = _all_classes(known)
        position = {label: index for index, label in enumerate(classes.tolist())}
        seats = tuple(
            Seat(ensemble, np.array([position[label] for label in own.tolist()]))
            for ensemble, own in zip(ensembles, known, strict=True)
        )
        notes = _notes(seats)
        if any(len(own) < len(classes) for own in known):
            notes += ("Some of the models never saw some of the classes, and give those 0.",)
        return Committee(classes, seats, notes)


@dataclass(frozen=True, eq=False)
class Committee(uq.Ensemble, Versioned):
    classes: Array
    seats: tuple[Seat, ...]
    notes: tuple[str, ...]
    snapshot: Snapshot | None = None  # the model that holds the others, to settle ties
    weights: Array | None = None
    schema: Schema | None = None
    bagged: bool = False

    def __post_init__(self) -> None:
        if self.schema is None:
            vars(self)["schema"] = joint_schema([seat.ensemble.schema for seat in self.seats])

    def members(self, X: Any) -> uq.Members:
        rows = self._rows(X)
        proba = np.zeros((count_rows(rows), len(self.seats), len(self.classes)))
        total = np.zeros((len(proba), len(self.classes)))
        weights = np.ones(len(self.seats)) if self.weights is None else self.weights
        for index, seat in enumerate(self.seats):
            for part, inner in _in_parts(seat.ensemble, seat.view(rows)):
                # A bagged tree's one member is its smoothed leaf.
                smoothed = self.bagged and inner.proba.shape[1] == 1
                proba[part, index, seat.classes] = inner.proba[:, 0] if smoothed else inner.point
                total[part, seat.classes] += weights[index] * inner.point
        point = total / weights.sum()
        return uq.Members(
            proba,
            weights,
            point=point,
            prediction=self._labels(point, self.schema.rows(X) if self.schema else X),
            classes=self.classes,
        )

    def leaves(self, X: Any) -> Array:
        rows = self._rows(X)
        return np.hstack([seat.ensemble.leaves(seat.view(rows)) for seat in self.seats])

    def parents(self) -> list[Array]:
        return [tree for seat in self.seats for tree in seat.ensemble.parents()]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"seats": list(map(tuple, self.seats))}

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        seats = tuple(Seat(*seat) for seat in state["seats"])
        if version == 0:
            schema = state["bagged"] or joint_schema([seat.ensemble.schema for seat in seats])
            state |= {"schema": schema, "bagged": state["bagged"] is not None}
        return state | {"seats": seats}

    def _rows(self, X: Any) -> Any:
        if self.schema is None:
            return X
        if not self.bagged:
            return self.schema.rows(X)
        from sklearn.utils import check_array

        X = self.schema.conform(X)
        return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def _labels(self, point: Array, X: Any) -> Array | None:
        snapshot = self.snapshot
        if snapshot is None:
            return None
        if NORMALISED in self.notes:  # the model itself averages the outputs as they are
            return np.asarray(snapshot.call("predict", X, self.schema))
        return labels(
            point, self.classes, X, lambda close: snapshot.call("predict", close, self.schema)
        )


def _bind_member(model: Any, context: uq.Context) -> uq.Ensemble:
    """Only its probabilities are needed, so a model whose insides cannot be read will do."""
    try:
        ensemble = context.bind(model)
    except uq.UnsupportedModelError:
        if isinstance(model, type) or not hasattr(model, "predict_proba"):
            raise
        return bind_opaque(model)
    if ensemble.classes is None:
        raise uq.UnsupportedModelError(f"{type(model).__name__} is a regressor, among classifiers.")
    return ensemble


def _in_parts(ensemble: uq.Ensemble, X: Any) -> Iterator[tuple[slice, uq.Members]]:
    """Blocks are sized for the committee's few members, but a model in it may have thousands."""
    rows = count_rows(X)
    start, size = 0, rows if ensemble.point_only else _PROBE_ROWS
    while start < rows:
        part = slice(start, start + size)
        members = ensemble.members(take_rows(X, part))
        assert isinstance(members, uq.Members)
        yield part, members
        start += size
        size = max(_INNER_VALUES // members.proba[0].size, _PROBE_ROWS)


def _notes(seats: Sequence[Seat]) -> tuple[str, ...]:
    """How each model would build members of its own does not matter here."""
    normalised = any(NORMALISED in seat.ensemble.notes for seat in seats)
    return (f"Each of the {len(seats)} models is one member.",) + (NORMALISED,) * normalised


def _all_classes(known: list[Array]) -> Array:
    sets = [set(classes.tolist()) for classes in known]
    union = set().union(*sets)
    for classes in known:
        if len(classes) == len(union):
            return classes
    differ = (
        f"The models in the list have different classes: "
        f"{', '.join(dict.fromkeys(str(classes.tolist()[:10]) for classes in known))}. "
        "Fit them all on the same labels; XGBoost and native boosters only know 0, 1, 2 and so on."
    )
    if any(one.isdisjoint(other) for one in sets for other in sets):
        raise uq.UnsupportedModelError(differ)
    warnings.warn(differ, uq.UncertaintyWarning, stacklevel=2)
    return np.unique(np.concatenate(known))
