"""How uqframe reads the command line's models."""

from dataclasses import dataclass
from typing import Any

from uqframe.cli.models.estimators import TableEstimator, TableModel
from uqframe.forwarding import ForwardingEnsemble
from uqframe.hooks import hookimpl
from uqframe.interfaces import Context, Ensemble, EnsembleAdapter
from uqframe.members import AnyMembers, Members, replaced
from uqframe.registry import Registry
from uqframe.storage import Versioned
from uqframe.tables import Schema


def table_registry() -> Registry:
    """The installed plugins, and the adapter for `TableModel` and `TableRegressor`."""
    registry = Registry.discover()
    registry.register(_Plugin(), "command-line")
    return registry


class TableEnsemble(ForwardingEnsemble, Versioned):
    def __init__(self, model: TableEstimator, inner: Ensemble) -> None:
        super().__init__(inner)
        self.model, self.classes = model, getattr(model, "classes_", None)
        self.schema = Schema(model.n_features_in_, tuple(model.feature_names_in_))

    def inner_rows(self, X: Any) -> Any:
        return self.model.encode(X)

    def members(self, X: Any) -> AnyMembers:
        members = super().members(X)
        if not isinstance(self.model, TableModel):
            return members
        assert isinstance(members, Members)
        labels = self.model.decode(members.prediction)
        return replaced(members, prediction=labels, classes=self.classes)

    def features(self, X: Any) -> Any:
        return self.model.features(X)


@dataclass(frozen=True)
class TableAdapter(EnsembleAdapter, Versioned):
    def accepts(self, model: Any) -> bool:
        return isinstance(model, TableEstimator)

    def bind(self, model: Any, context: Context) -> Ensemble:
        return TableEnsemble(model, context.bind(model.model_))


class _Plugin:
    @hookimpl
    def uqframe_adapters(self) -> dict[str, EnsembleAdapter]:
        return {"command-line-table": TableAdapter()}
