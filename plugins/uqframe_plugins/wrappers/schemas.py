"""What a wrapper's columns are, as the transformers and models inside it tell."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from uqframe.tables import Schema
from uqframe_plugins._shared.libraries import is_instance, schema_of

_MOST_COLUMNS = 10_000  # a wider table is a matrix of numbers


class _Facts(NamedTuple):
    """What is known of one column."""

    kind: Any = None
    categories: tuple[Any, ...] = ()
    gaps: tuple[Any, ...] = ()
    used: bool = True


def model_schema(model: Any) -> Schema | None:
    """For a model that is called as a whole, and may be a Pipeline."""
    while is_instance(model, "sklearn.frozen", "FrozenEstimator"):
        model = model.estimator
    if not is_instance(model, "sklearn.pipeline", "Pipeline"):
        return schema_of(model)
    *steps, last = (step for _, step in model.steps if not isinstance(step, str | None))
    return chain_schema(steps, None) if steps else model_schema(last)


def chain_schema(steps: list[Any], last: Schema | None) -> Schema | None:
    """For fitted transformers that feed a model whose own schema is `last`."""
    columns = schema_of(steps[0])
    if columns is None or columns.count > _MOST_COLUMNS:
        return columns
    takes_numbers = last is not None and last.usual_kind == "number" and not last.kinds
    facts = _of_chain(steps, columns.count, _Facts("number" if takes_numbers else None))
    return replace(
        columns,
        kinds={at: one.kind for at, one in enumerate(facts) if one.kind},
        categories={at: one.categories for at, one in enumerate(facts) if one.categories},
        gaps={at: one.gaps for at, one in enumerate(facts) if one.gaps not in {(), ("nan",)}},
        unused=tuple(at for at, one in enumerate(facts) if not one.used),
    )


def joint_schema(schemas: list[Schema | None]) -> Schema | None:
    """For several models that are each given the same rows, and each take their own columns."""
    known = [schema for schema in schemas if isinstance(schema, Schema)]
    if len(known) < len(schemas):
        return None
    if not all(schema.names for schema in known):
        return next((schema for schema in known if schema.names), known[0])
    names = tuple(dict.fromkeys(name for schema in known for name in schema.names or ()))
    position = {name: at for at, name in enumerate(names)}
    kinds: dict[int, set[Any]] = {}
    categories, gaps = {}, {}
    for schema in reversed(known):
        for at, name in enumerate(schema.names or ()):
            if at not in schema.unused:
                kinds.setdefault(position[name], set()).add(schema.kind(at))
            if at in schema.categories:
                categories[position[name]] = schema.categories[at]
            if at in schema.gaps:
                gaps[position[name]] = schema.gaps[at]
    return Schema(
        len(names),
        names,
        kinds={at: kind for at, (kind, *others) in kinds.items() if kind and not others},
        categories=categories,
        gaps=gaps,
        unused=tuple(at for at in range(len(names)) if at not in kinds),
    )


def _of_chain(steps: list[Any], count: int, end: _Facts) -> list[_Facts]:
    """`end` holds for a column that comes through all the steps as it is."""
    steps = [step for step in steps if not isinstance(step, str | None)]
    if not steps:
        return [end] * count
    step, *rest = steps
    if is_instance(step, "sklearn.pipeline", "Pipeline"):
        return _of_chain([*(inner for _, inner in step.steps), *rest], count, end)
    if is_instance(step, "sklearn.compose", "ColumnTransformer"):
        return _of_branches(step, count, _Facts() if rest else end)
    if is_instance(step, "sklearn.preprocessing", "FunctionTransformer") and step.func is None:
        return _of_chain(rest, count, end)
    if is_instance(step, "sklearn.impute", "SimpleImputer"):
        return _of_imputer(step, rest, end)
    if len(getattr(step, "categories_", ())) == count:
        return [_of_encoder(known) for known in step.categories_]
    return [_Facts("number" if _takes_only_numbers(step) else None)] * count


def _of_branches(transformer: Any, count: int, end: _Facts) -> list[_Facts]:
    inputs = getattr(transformer, "_transformer_to_input_indices", None)
    if inputs is None:
        return [_Facts()] * count
    facts = [_Facts(used=False)] * count
    for name, branch, _ in transformer.transformers_:
        if isinstance(branch, str) and branch == "drop":
            continue
        found = _of_chain([branch], len(inputs[name]), end) if len(inputs[name]) else []
        for at, one in zip(inputs[name], found, strict=True):
            if one.used:
                facts[at] = _of_both(facts[at], one) if facts[at].used else one
    return facts


def _of_both(first: _Facts, second: _Facts) -> _Facts:
    kind = first.kind if first.kind == second.kind else None
    return _Facts(kind, first.categories or second.categories, first.gaps or second.gaps)


def _of_imputer(imputer: Any, rest: list[Any], end: _Facts) -> list[_Facts]:
    fills = imputer.statistics_
    if fills.dtype != object:
        return [_Facts("number")] * len(fills)
    # It drops a column that was empty in training, and the later ones then move up.
    keeps_all = not Schema.gaps_in(fills)
    width = getattr(rest[0], "n_features_in_", len(fills)) if rest else len(fills)
    later = _of_chain(rest, width, end) if keeps_all else [_Facts()] * len(fills)
    own = Schema.gaps_in([getattr(imputer, "missing_values", math.nan)])
    # A spelling that the imputer let through is one that the encoder has learnt.
    return [
        one._replace(gaps=tuple(dict.fromkeys(one.gaps + own)), used=True)
        for one in later[: len(fills)]
    ]


def _of_encoder(known: Any) -> _Facts:
    values = known.tolist()
    if known.dtype.kind in "biuf":
        return _Facts("number")
    labels = tuple(value for value in values if not Schema.gaps_in([value]))
    is_text = bool(labels) and all(isinstance(label, str) for label in labels)
    return _Facts("text" if is_text else "other", labels, Schema.gaps_in(values))


def _takes_only_numbers(step: Any) -> bool:
    families = ("preprocessing._data", "preprocessing._polynomial", "decomposition", "impute._knn")
    return type(step).__module__.startswith(tuple(f"sklearn.{family}" for family in families))
