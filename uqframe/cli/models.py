"""Any registered model, made to take a table as it was read.

``TableModel(registry.model(name)(seed))`` is an unfitted classifier for the `X` and `y` of
`load_labelled`. uqframe reads it through an adapter that only `table_registry` has, so pass that
as ``registry=`` wherever the model goes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from uqframe._math.arrays import Array
from uqframe._refit import unfitted_copy
from uqframe.forwarding import ForwardingEnsemble
from uqframe.hooks import hookimpl
from uqframe.interfaces import Context, Ensemble, EnsembleAdapter
from uqframe.members import Members, replaced
from uqframe.registry import Registry
from uqframe.tables import Schema

_MOST_ONE_HOT = 32  # categories; a column with more stays one column, of codes


class TableModel(ClassifierMixin, BaseEstimator):
    """Gives `estimator` only numbers, plain column names and the labels 0 to K − 1.

    Gaps in numbers are filled only for an estimator that cannot take them. On a table of numbers
    alone, the results are the bare estimator's.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.n_features_in_ = X.shape[1]
        self.encoder_ = _encoder(X, _takes_gaps(self.estimator))
        self.model_ = unfitted_copy(self.estimator).fit(self.encode(X), codes)
        return self

    def predict_proba(self, X: pd.DataFrame) -> Array:
        return np.asarray(self.model_.predict_proba(self.encode(X)))

    def predict(self, X: pd.DataFrame) -> Array:
        return self.decode(self.model_.predict(self.encode(X)))

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """The rows as the estimator sees them."""
        values = np.asarray(X if self.encoder_ is None else self.encoder_.transform(X), float)
        return pd.DataFrame(values, columns=[f"x{i}" for i in range(values.shape[1])], copy=False)

    def decode(self, codes: Any) -> Array:
        """The labels behind the estimator's predictions."""
        return np.asarray(self.classes_[np.ravel(codes).astype(int)])


def table_registry() -> Registry:
    """The installed plugins, and the adapter for `TableModel`."""
    registry = Registry.discover()
    registry.register(_Plugin(), "command-line")
    return registry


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


class _TableEnsemble(ForwardingEnsemble):
    def __init__(self, model: TableModel, inner: Ensemble) -> None:
        super().__init__(inner)
        self.model, self.classes = model, model.classes_
        self.schema = Schema(model.n_features_in_, tuple(model.feature_names_in_))

    def inner_rows(self, X: Any) -> Any:
        return self.model.encode(X)

    def members(self, X: Any) -> Members:
        members = super().members(X)
        assert isinstance(members, Members)
        labels = self.model.decode(members.prediction)
        return replaced(members, prediction=labels, classes=self.classes)

    def features(self, X: Any) -> Any:
        if self.model.encoder_ is None:
            return X
        names = [name.partition("__")[2] for name in self.model.encoder_.get_feature_names_out()]
        return self.model.encode(X).set_axis(names, axis=1)


@dataclass(frozen=True)
class _TableAdapter(EnsembleAdapter):
    def accepts(self, model: Any) -> bool:
        return isinstance(model, TableModel)

    def bind(self, model: Any, context: Context) -> Ensemble:
        return _TableEnsemble(model, context.bind(model.model_))


class _Plugin:
    @hookimpl
    def uqframe_adapters(self) -> dict[str, EnsembleAdapter]:
        return {"command-line-table": _TableAdapter()}
