"""What the three estimators share: parameter checks, fitted state and its saved form."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from uqframe.storage import Versioned
from uqframe_plugins._shared.walk import Array
from uqframe_plugins.imprecise._schema import Schema, as_table
from uqframe_plugins.imprecise._structure import Tree, normalized

if TYPE_CHECKING:
    from uqframe_plugins.imprecise._training import Training

WEIGHT_LIMIT = 1e100  # sums of weights get multiplied, and must stay finite
TREE_CONSTRAINTS = {
    "neighbors": [Interval(Integral, 0, None, closed="left"), None],
    "max_depth": [Interval(Integral, 1, None, closed="left"), None],
    "min_leaf_weight": [Interval(Real, 0, None, closed="neither")],
    "min_gain": [Interval(Real, 0, None, closed="left")],
    "aggregate": [StrOptions({"mean", "median", "max"})],
}
CLASSIFIER_CONSTRAINTS = TREE_CONSTRAINTS | {
    "criterion": [StrOptions({"entropy", "idm"})],
    "smoothing": [Interval(Real, 0, WEIGHT_LIMIT, closed="both")],
}


class ImpreciseModel(Versioned, BaseEstimator, ABC):
    _neighbors_per_root: ClassVar[float] = 1.0
    _schema: Schema
    _trees: list[Tree]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the model.

        Parameters
        ----------
        X : array or pandas frame of shape (rows, features)
            It may hold missing values, and a frame may have text and category columns.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            A weight counts rows: 3 means three copies, so the weights' scale matters.
        """
        from uqframe_plugins.imprecise._training import Training

        self._validate_params()
        training = Training.of(self, X, y, sample_weight)
        trees = self._grow(training)
        # Nothing is set before this point, so a fit that fails leaves the last one whole.
        validate_data(self, as_table(X), skip_check_array=True)
        self._schema, self._trees = training.schema, trees
        if training.classes is not None:
            self.classes_ = training.classes
        return self

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain of a tree's splits, averaged over trees."""
        check_is_fitted(self)
        return normalized(np.sum([t.importances(self._schema.count) for t in self._trees], axis=0))

    @abstractmethod
    def _grow(self, training: "Training") -> list[Tree]: ...

    def _features_per_node(self, features: int) -> int:
        return features

    def _encode(self, X: Any) -> Array:
        check_is_fitted(self)
        self._validate_params()
        X = as_table(X, keep_objects=bool(self._schema.levels))
        validate_data(self, X, reset=False, skip_check_array=True)
        return self._schema.encode(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_trees" in state:
            state["_schema"] = dict(vars(self._schema))
            state["_trees"] = [tree.to_plain() for tree in self._trees]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        plain = vars(self)
        if "_trees" in plain:
            self._schema = Schema(**plain["_schema"])
            self._trees = [Tree.from_plain(tree) for tree in plain["_trees"]]


class ImpreciseClassifier(ClassifierMixin, ImpreciseModel):
    classes_: Array

    @abstractmethod
    def predict_proba(self, X: Any) -> Array:
        """Class probabilities, of shape (rows, classes)."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    @abstractmethod
    def _members(self, values: Array) -> tuple[Array, Array | None, Array]:
        """For encoded rows: the members' probabilities, their weights, and `predict_proba`."""
