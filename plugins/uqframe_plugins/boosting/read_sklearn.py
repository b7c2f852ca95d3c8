"""scikit-learn's GradientBoostingClassifier and HistGradientBoostingClassifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqframe.tables import (
    Schema,
    count_rows,
    is_sparse,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot
from uqframe_plugins._shared.libraries import (
    require_fitted,
    required_schema,
)
from uqframe_plugins._trees import sklearn_trees
from uqframe_plugins.boosting.booster import Booster, FlatBooster, LeafTable, Link, Reading


class _AsksSnapshot:
    """Rows stay as the caller gave them, because the model checks and converts them itself."""

    schema: Schema
    snapshot: Snapshot

    def rows(self, X: Any) -> Any:
        return self.schema.conform(X)

    def own_proba(self, rows: Any) -> Array:
        return np.asarray(self.snapshot.call("predict_proba", rows))

    def own_labels(self, rows: Any) -> Array:
        return np.asarray(self.snapshot.call("predict", rows))


@dataclass(frozen=True, eq=False)
class GradientBoosting(_AsksSnapshot, FlatBooster):
    snapshot: Snapshot
    takes_nan: bool
    start_varies: bool  # a custom `init` model gives each row its own

    def slots(self, rows: Any) -> Array:
        slots = sklearn_trees.find_leaves(self.trees, self.schema, rows)
        if not self.takes_nan and _has_nan(rows):
            raise ValueError(
                "X holds NaN, which GradientBoostingClassifier does not accept. Fill the gaps, or "
                "use HistGradientBoostingClassifier."
            )
        return slots

    def start(self, rows: Any) -> Array:
        if not self.start_varies:
            return self.intercept
        margins = self.snapshot.call("decision_function", rows).reshape(count_rows(rows), -1)
        return np.asarray(margins - self.outputs(rows).sum(axis=1))


@dataclass(frozen=True, eq=False)
class HistGradientBoosting(_AsksSnapshot, Booster):
    """Its leaves are private, so each round's output is the step between two stages."""

    snapshot: Snapshot

    def outputs(self, rows: Any) -> Array:
        outputs = np.empty((count_rows(rows), self.rounds, len(self.intercept)))
        previous = self.intercept
        with self.snapshot.opened() as model:
            for step, stage in enumerate(model.staged_decision_function(rows)):
                margins = stage.reshape(len(outputs), -1)
                outputs[:, step] = margins - previous
                previous = margins
        return outputs


def read_gradient_boosting(model: Any) -> Reading:
    from sklearn.utils import get_tags

    require_fitted(model)
    rounds, margins = model.estimators_.shape
    estimators = model.estimators_.ravel()
    values = [model.learning_rate * tree.tree_.value[:, 0, 0] for tree in estimators]
    start_varies = not (model.init is None or isinstance(model.init, str))
    intercept = np.zeros(margins)
    if not start_varies:
        intercept += model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]  # noqa: SLF001
    booster = GradientBoosting(
        classes=np.array(model.classes_),
        link=Link("sigmoid", 2.0) if model.loss == "exponential" else _link(margins),
        rounds=rounds,
        intercept=intercept,
        table=LeafTable.of(values, *np.divmod(np.arange(len(estimators)), margins)),
        trees=sklearn_trees.flatten(estimators),
        schema=required_schema(model, usual_kind="number"),
        snapshot=Snapshot.of(model),
        takes_nan=get_tags(model).input_tags.allow_nan,
        start_varies=start_varies,
    )
    weights = np.concatenate([tree.tree_.weighted_n_node_samples for tree in estimators])
    return Reading(booster, row_weights=weights)


def read_hist_gradient_boosting(model: Any) -> Reading:
    require_fitted(model)
    booster = HistGradientBoosting(
        classes=np.array(model.classes_),
        link=_link(model.n_trees_per_iteration_),
        rounds=model.n_iter_,
        intercept=np.array(model._baseline_prediction, np.float64).ravel(),  # noqa: SLF001
        schema=required_schema(model),
        snapshot=Snapshot.of(model),
    )
    return Reading(booster)


def _link(margins: int) -> Link:
    return Link("sigmoid" if margins == 1 else "softmax")


def _has_nan(rows: Any) -> bool:
    import pandas as pd

    return bool(np.any(pd.isna(rows.data if is_sparse(rows) else np.asarray(rows))))
