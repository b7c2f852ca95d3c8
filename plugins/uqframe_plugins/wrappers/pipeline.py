"""A Pipeline is its last step, on transformed rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import uqframe as uq
from uqframe_plugins._shared.foreign import Snapshot, writable
from uqframe_plugins._shared.forwarding import Forwarding
from uqframe_plugins._shared.inputs import check_columns, fitted_columns
from uqframe_plugins.wrappers.family import WrapperAdapter


@dataclass(frozen=True)
class PipelineAdapter(WrapperAdapter):
    """Pipeline: the members of its last step, on the transformed rows."""

    family = ("sklearn.pipeline", "Pipeline")

    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble:
        *earlier, last = (step for _, step in model.steps)
        if _is_blank(last):
            raise uq.UnsupportedModelError(
                "This Pipeline ends in 'passthrough'. Its last step must be a fitted classifier."
            )
        inner = context.bind(last)
        # Samplers act during fitting only.
        steps = [s for s in earlier if not _is_blank(s) and not hasattr(s, "fit_resample")]
        return Piped(inner, steps) if steps else inner


class Piped(Forwarding):
    """An ensemble behind fitted transformers."""

    steps: Snapshot

    def __init__(self, inner: uq.Ensemble, steps: list[Any]) -> None:
        if isinstance(inner, Piped):  # as one chain, names reach the end
            steps = [*steps, *inner.steps.model]
            inner = inner.inner
        super().__init__(inner)
        self.columns = fitted_columns(steps[0])
        self.steps = Snapshot.of(steps)

    def _rows(self, X: Any) -> Any:
        check_columns(self.columns, X)
        X = writable(X)
        with self.steps.opened() as steps:
            for step in steps:
                X = step.transform(X)
        return X.tocsr() if hasattr(X, "tocsr") else X

    def features(self, X: Any) -> Any:
        import pandas as pd

        rows = self._rows(X)
        features = self.inner.features(rows)
        if features is not rows or not isinstance(rows, np.ndarray):
            return features
        names = self._names()
        if names is None or (len(names),) != rows.shape[1:]:
            return rows
        return pd.DataFrame(rows, X.index if hasattr(X, "iloc") else None, names)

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
