"""The schema of something that is fitted around a model."""

from dataclasses import replace
from typing import Any, get_args

from uqframe.tables._containers import as_rows, labels_of
from uqframe.tables._kinds import Gap
from uqframe.tables._schema import Schema


def learn_rows(
    X: Any, model: Schema | None, *, max_categories: int | None = 0
) -> tuple[Schema | None, Any]:
    """The schema of these rows, and the rows, both cut down to the columns that `model` has."""
    X = model.match(X) if isinstance(model, Schema) else as_rows(X)
    schema = Schema.learn(X, max_categories=max_categories)
    if schema is not None and isinstance(model, Schema) and labels_of(X) is not None:
        # A model that takes every spelling of a gap does not know which it was trained on.
        told = {at: gaps for at, gaps in model.gaps.items() if set(gaps) != set(get_args(Gap))}
        schema = replace(schema, unused=model.unused, gaps={**schema.gaps, **told})
    return schema, X
