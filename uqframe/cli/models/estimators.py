"""The estimators that stand between a table and a registered model."""

import sys
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from uqframe._engine.threads import thread_count
from uqframe._math.arrays import Array
from uqframe._refit import unfitted_copy
from uqframe.cli.libraries import with_threads
from uqframe.cli.models.calendars import Calendar
from uqframe.registry import Registry
from uqframe.storage import Versioned

_MOST_ONE_HOT = 32  # categories; a column with more stays one column, of codes


class TableEstimator(Versioned, BaseEstimator):
    """Gives `estimator` only numbers, under plain column names.

    Gaps in numbers are filled only for an estimator that cannot take them. On a table of numbers
    alone, the results are the bare estimator's.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """The rows as the estimator sees them."""
        values = self._values(X)
        return pd.DataFrame(values, columns=[f"x{i}" for i in range(values.shape[1])], copy=False)

    def features(self, X: pd.DataFrame) -> pd.DataFrame:
        """The same under names that a person knows. Dates stay dates, which are never strange."""
        if self.encoder_ is None:
            frame = self._with_days(X)
        else:
            names = [name.partition("__")[2] for name in self.encoder_.get_feature_names_out()]
            frame = pd.DataFrame(self._values(X), X.index, names)
        for calendar in self.calendars_:
            frame[calendar.name] = calendar.clipped(X[calendar.name])
        return frame

    def _fit(self, X: pd.DataFrame, y: Array, outcomes: Array) -> Self:
        self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.n_features_in_ = X.shape[1]
        self.calendars_ = [
            Calendar.learn(X[name], outcomes) for name in X.select_dtypes("datetime")
        ]
        self.encoder_ = _encoder(self._with_days(X), _takes_gaps(self.estimator))
        self.model_ = unfitted_copy(self.estimator).fit(self.encode(X), y)
        return self

    def _with_days(self, X: pd.DataFrame) -> pd.DataFrame:
        for calendar in self.calendars_:
            X = X.assign(**calendar.numbers(X[calendar.name]))
        return X

    def _values(self, X: pd.DataFrame) -> Array:
        X = self._with_days(X)
        return np.asarray(X if self.encoder_ is None else self.encoder_.transform(X), float)


class TableModel(ClassifierMixin, TableEstimator):
    """For classes, which `estimator` gets as 0 to K − 1."""

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:10]
        return self._fit(X, codes, np.equal.outer(codes, commonest).astype(float))

    def predict_proba(self, X: pd.DataFrame) -> Array:
        return np.asarray(self.model_.predict_proba(self.encode(X)))

    def predict(self, X: pd.DataFrame) -> Array:
        return self.decode(self.model_.predict(self.encode(X)))

    def decode(self, codes: Any) -> Array:
        """The labels behind the estimator's predictions."""
        return np.asarray(self.classes_[np.ravel(codes).astype(int)])


class TableRegressor(RegressorMixin, TableEstimator):
    """For numbers."""

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        y = np.asarray(y, float)
        return self._fit(X, y, y[:, np.newaxis])

    def predict(self, X: pd.DataFrame) -> Array:
        return np.ravel(self.model_.predict(self.encode(X)))


def table_model(
    registry: Registry, name: str | None, seed: int, jobs: int, *, numeric: bool = False
) -> TableModel | TableRegressor:
    """The unfitted model of this name, by default a forest."""
    estimator = registry.model(name or "rf")(seed)
    if numeric:
        return TableRegressor(with_threads(_regressor_like(estimator, name), thread_count(jobs)))
    return TableModel(with_threads(estimator, thread_count(jobs)))


def _regressor_like(classifier: Any, name: str | None) -> Any:
    """Libraries keep an XRegressor beside each XClassifier. It gets the settings that were made."""
    kind = type(classifier)
    twin = getattr(
        sys.modules[kind.__module__], kind.__name__.replace("Classifier", "Regressor"), kind
    )
    if twin is kind and not kind.__name__.endswith("Regressor"):
        raise ValueError(f"The model {name!r} predicts only classes. Choose another --model.")
    usual, own = kind().get_params(), classifier.get_params()
    return twin(**{key: one for key, one in own.items() if repr(usual.get(key)) != repr(one)})


def _takes_gaps(estimator: Any) -> bool:
    try:
        return bool(get_tags(estimator).input_tags.allow_nan)
    except AttributeError:
        return False


def _encoder(X: pd.DataFrame, takes_gaps: bool) -> ColumnTransformer | None:
    numbers = list(X.select_dtypes(["number", "bool"]).columns)
    if takes_gaps and len(numbers) == X.shape[1]:
        return None
    sizes = X.drop(columns=numbers).nunique()
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    return ColumnTransformer(
        [
            ("numbers", "passthrough" if takes_gaps else fill, numbers),
            ("few", one_hot, list(sizes.index[sizes <= _MOST_ONE_HOT])),
            ("many", codes, list(sizes.index[sizes > _MOST_ONE_HOT])),
        ]
    ).fit(X)
