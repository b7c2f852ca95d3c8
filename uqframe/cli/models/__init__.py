"""Any registered model, made to take a table as it was read.

``TableModel(registry.model(name)(seed))`` is an unfitted classifier for the `X` and `y` of
`load_labelled`. uqframe reads it through an adapter that only `table_registry` has, so pass that
as ``registry=`` wherever the model goes.
"""

from uqframe.cli.models.adapter import table_registry
from uqframe.cli.models.estimators import TableModel, TableRegressor, table_model

__all__ = ["TableModel", "TableRegressor", "table_model", "table_registry"]
