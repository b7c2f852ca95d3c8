"""What every member of an ensemble says about every row."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from uqframe._arrays import Array, read_only
from uqframe._probability import as_probabilities, as_weights, weighted_mean


@dataclass(frozen=True, eq=False)
class Evidence:
    """How well each member predicted the labelled rows given as ``data=``."""

    log_likelihood: Array  # (members,), summed over the rows
    rows: int


class Members:
    """The class probabilities of an ensemble's members.

    Parameters
    ----------
    proba : array of shape (rows, members, classes)
    weights : array of shape (members,) or (rows, members), optional
        Equal by default. A zero means that the member is absent from that row. They are kept
        in the given shape, scaled to sum to 1.
    point : array of shape (rows, classes), optional
        The model's own probabilities; by default the members' weighted mean.
    prediction : array of shape (rows,), optional
        The model's own labels; by default the class that `point` favours.
    classes : array of shape (classes,), optional
        The labels; by default 0, 1, 2 and so on.
    """

    def __init__(
        self,
        proba: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        point: ArrayLike | None = None,
        prediction: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.proba = as_probabilities(proba, "proba", ("rows", "members", "classes"))
        rows, members, n_classes = self.proba.shape
        self.weights = as_weights(weights, rows, members)
        self.classes = _shaped(
            np.arange(n_classes) if classes is None else classes, "classes", (n_classes,)
        )
        if len(set(self.classes.tolist())) < n_classes:
            raise ValueError(f"classes must be distinct; got {self.classes.tolist()}.")

        if point is None:
            point = weighted_mean(self.proba, self.weights)
        else:
            point = as_probabilities(point, "point", ("rows", "classes"))
        self.point = _shaped(point, "point", (rows, n_classes))

        self._named_prediction = prediction is not None
        if prediction is None:
            prediction = self.classes[self.point.argmax(axis=1)]
        self.prediction = _shaped(prediction, "prediction", (rows,))
        self._named_classes = classes is not None
        self._evidence: Evidence | None = None

    def __len__(self) -> int:
        return len(self.proba)

    def __getitem__(self, rows: slice) -> Self:
        """The same members on a slice of the rows."""
        if not isinstance(rows, slice):
            raise TypeError("Members takes a slice of rows, such as members[3:4].")
        part = copy.copy(self)
        part.proba = self.proba[rows]
        part.point = self.point[rows]
        part.prediction = self.prediction[rows]
        if self.weights.ndim == 2:
            part.weights = self.weights[rows]
        return part

    def __setstate__(self, state: dict[str, object]) -> None:
        for name, value in state.items():  # pickle forgets that an array is read-only
            setattr(self, name, read_only(value) if isinstance(value, np.ndarray) else value)

    def __repr__(self) -> str:
        rows, members, classes = self.proba.shape
        return f"Members({rows=}, {members=}, {classes=})"

    def _labelled(self, classes: Array) -> Self:
        """Members that were built without `classes`, under their ensemble's labels."""
        labelled = copy.copy(self)
        labelled.classes = classes
        if not self._named_prediction:
            labelled.prediction = classes[self.prediction]
        return labelled

    def _given(self, evidence: Evidence | None) -> Self:
        if evidence is None:
            return self
        informed = copy.copy(self)
        informed._evidence = evidence
        return informed


def _shaped(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list) and array.tolist() != values:
        array = np.asarray(values, dtype=object)  # numpy has turned numbers among text into text
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape} to match proba; got {array.shape}.")
    return read_only(array)
