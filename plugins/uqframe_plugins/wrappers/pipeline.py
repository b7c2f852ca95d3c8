"""A Pipeline is its last step, on transformed rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import uqframe as uq
from uqframe.storage import Versioned
from uqframe.tables import (
    as_rows,
    count_rows,
    index_of,
)
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins._shared.foreign import Snapshot, given_rows
from uqframe_plugins.wrappers.family import WrapperAdapter
from uqframe_plugins.wrappers.schemas import chain_schema


@dataclass(frozen=True)
class PipelineAdapter(WrapperAdapter):
    """Pipeline: the members of its last step, on the transformed rows."""

    family = ("sklearn.pipeline", "Pipeline")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        *earlier, last = (step for _, step in model.steps)
        if _is_blank(last):
            raise uq.UnsupportedModelError(
                "This Pipeline ends in 'passthrough'. Its last step must be a fitted model."
            )
        inner = context.bind(last)
        # Samplers act during fitting only.
        steps = [s for s in earlier if not _is_blank(s) and not hasattr(s, "fit_resample")]
        return Piped(inner, steps) if steps else inner


class Piped(uq.ForwardingEnsemble, Versioned):
    """An ensemble behind fitted transformers."""

    steps: Snapshot

    def __init__(self, inner: uq.Ensemble, steps: list[Any]) -> None:
        if isinstance(inner, Piped):  # as one chain, names reach the end
            steps = [*steps, *inner.steps.model]
            inner = inner.inner
        super().__init__(inner)
        self.schema = chain_schema(steps, inner.schema)
        self.steps = Snapshot.of(steps)

    def inner_rows(self, X: Any) -> Any:
        return as_rows(given_rows(self._transformed, X, self.schema))

    def tree_outputs(self, X: Any) -> tuple[Array, Array]:
        return (
            super().tree_outputs(X)
            if count_rows(as_rows(X))
            else self.inner.tree_outputs(self._no_rows)
        )

    def leaves(self, X: Any) -> Array:
        return super().leaves(X) if count_rows(as_rows(X)) else self.inner.leaves(self._no_rows)

    def features(self, X: Any) -> Any:
        import pandas as pd

        rows = self.inner_rows(X)
        features = self.inner.features(rows)
        if features is not rows or not isinstance(rows, np.ndarray):
            return features
        names = self._names()
        if names is None or (len(names),) != rows.shape[1:]:
            return rows
        return pd.DataFrame(rows, index_of(X), names)

    @property
    def _no_rows(self) -> Array:
        """Transformers refuse an empty table."""
        return np.empty((0, self.inner.schema.count if self.inner.schema else 0))

    def _transformed(self, X: Any) -> Any:
        with self.steps.opened() as steps:
            for step in steps:
                X = step.transform(X)
        return X

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 0:
            del state["columns"]
            state["schema"] = chain_schema(state["steps"].model, state["inner"].schema)
        return state

    def _names(self) -> Any:
        names = None
        for step in self.steps.model:
            try:
                names = step.get_feature_names_out(names)
            except (AttributeError, TypeError, ValueError):  # it has none; a later step may
                names = None
        return names


def _is_blank(step: Any) -> bool:
    return step is None or isinstance(step, str)
