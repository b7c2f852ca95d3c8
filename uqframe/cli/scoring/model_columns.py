"""Which columns a saved model takes, and in which form.

No interface tells this, so it is read from the parts of the model and of its bound ensemble.
"""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.pipeline import Pipeline

from uqframe.cli.reading.features import Feature, Survey
from uqframe.cli.reading.table import Table, name_key
from uqframe.cli.terminal import counted, listing, quoted, say


@dataclass
class ModelColumns:
    """A model's columns, as far as it tells."""

    names: tuple[str, ...]  # made up, if it was fitted on an array
    is_named: bool
    forms: dict[str, Feature]  # by name; the others are settled by the first table's cells

    def features(self, table: Table, ignore: Sequence[str]) -> list[Feature]:
        """The features, under the names by which `table` has them."""
        ignored = table.positions(table.among(ignore), "--ignore")
        as_text = table.positions(table.among(table.options.text), "--text")
        by_name = self.is_named or all(map(table.has, self.names))
        positions = self._by_name(table, ignored) if by_name else self._by_order(table, ignored)
        places = dict(zip(self.names, positions, strict=True))
        surveys = {name: Survey(table.options) for name in self.names if name not in self.forms}
        for chunk in table.chunks() if surveys else ():
            for name, survey in surveys.items():
                survey.add(chunk.columns[places[name]])
            if all(survey.filled for survey in surveys.values()):
                break
        for name, survey in surveys.items():
            self.forms[name] = survey.feature(name, as_text=places[name] in as_text)
        return [replace(self.forms[name], name=table.names[at]) for name, at in places.items()]

    def rows(self, X: pd.DataFrame) -> Any:
        """A frame of `features`, as the model takes it."""
        if self.is_named or any(feature.form == "category" for feature in self.forms.values()):
            return X.set_axis(self.names, axis=1)
        return X.to_numpy()

    def _by_name(self, table: Table, ignored: set[int]) -> list[int]:
        positions = table.required(self.names)
        if needed := [table.names[at] for at in positions if at in ignored]:
            raise ValueError(f"The model needs {listing(needed)}, so take that out of --ignore.")
        return positions

    def _by_order(self, table: Table, ignored: set[int]) -> list[int]:
        positions = table.usable(ignored)
        found = listing(table.names[at] for at in positions)
        if len(positions) != len(self.names):
            raise ValueError(
                f"The model was saved without column names and takes {len(self.names)} columns "
                f"in order, but {table.name} has {counted(len(positions), 'column')}: {found}. "
                "Leave out IDs and labels with --ignore."
            )
        say(f"The model has no column names, so those of {table.name} go in by order: {found}.")
        return positions


def columns_of(*views: Any) -> ModelColumns:
    """From the outermost part that knows them, in any of these views of one model."""
    parts = [part for view in views for part in _parts(view)]
    names = next((found for part in parts if (found := _names(part))), None)
    if names is None:
        raise ValueError(
            "The saved model does not say which columns it takes. Fit it on a frame or an array, "
            "and save it again."
        )
    is_named = all(names != _numbered(len(names), prefix) for prefix in ("", "Column_"))
    # Behind a transformer, a model's columns are not the file's, whatever their names.
    if any(map(_transforms_rows, parts)):
        told = [_encoded(parts)]
    else:
        told = [_taken(part) for part in parts]
    known = [feature for features in reversed(told) for feature in features]
    by_name = {name_key(f.name): f for f in known} | {f.name: f for f in known}
    forms = {name: by_name.get(name) or by_name.get(name_key(name)) for name in names}
    return ModelColumns(names, is_named, {name: form for name, form in forms.items() if form})


def _parts(model: Any) -> Iterator[Any]:
    """The model and the objects in it, outermost first."""
    queue, seen = deque([model]), set()
    while queue:
        part = queue.popleft()
        if id(part) in seen or isinstance(part, type | ModuleType | pd.DataFrame):
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            queue.extend(part)
        elif hasattr(part, "__dict__"):
            yield part
            queue.extend(vars(part).values())


def _transforms_rows(part: Any) -> bool:
    return isinstance(part, TransformerMixin) and not hasattr(part, "classes_")


def _numbered(count: int, prefix: str = "") -> tuple[str, ...]:
    return tuple(f"{prefix}{i}" for i in range(count))


def _names(part: Any) -> tuple[str, ...]:
    """The column names, or "0", "1", ... for a model that has only their number."""
    columns = vars(part).get("columns")
    if hasattr(columns, "names") and hasattr(columns, "count"):  # as an adapter bound it
        return tuple(getattr(columns, "names", None) or _numbered(getattr(columns, "count", 0)))
    for attribute in ("feature_names_in_", "feature_names_"):  # the second is CatBoost's
        if (names := getattr(part, attribute, None)) is not None:
            return tuple(map(str, names))
    return _numbered(getattr(part, "n_features_in_", None) or 0)


def _encoded(parts: list[Any]) -> list[Feature]:
    """The columns that scikit-learn's encoders and imputers have seen as text."""
    handed_on = {id(step): names for part in parts for step, names in _names_along(part)}
    features: dict[str, Feature] = {}
    for part in filter(_transforms_rows, parts):
        is_encoder = hasattr(part, "categories_")
        seen = part.categories_ if is_encoder else [[v] for v in getattr(part, "statistics_", ())]
        names = getattr(part, "feature_names_in_", handed_on.get(id(part), ()))
        for name, values in zip(map(str, names), seen, strict=False):
            if not (texts := tuple(value for value in values if isinstance(value, str))):
                continue
            gaps = values if is_encoder else [getattr(part, "missing_values", math.nan)]
            gap = None if any(value is None for value in gaps) else math.nan
            # The first step to meet a column decides its gaps, and the first encoder the rest.
            feature = features.setdefault(name, Feature(name, "text", gap=gap))
            if is_encoder and not feature.categories:
                features[name] = replace(feature, categories=texts)
    return list(features.values())


def _names_along(part: Any) -> Iterator[tuple[Any, Any]]:
    """A Pipeline's steps and the names of their input, which an array between them loses."""
    steps = part.steps if isinstance(part, Pipeline) else []
    for position in range(1, len(steps)):
        try:
            yield steps[position][1], part[:position].get_feature_names_out()
        except (AttributeError, ValueError):  # a step that names nothing
            return


def _taken(part: Any) -> list[Feature]:
    """The columns of a booster or a forest, which are numbers unless it knows otherwise."""
    if hasattr(part, "get_cat_feature_indices"):
        # CatBoost hashes a cell's text, and knows no gaps in such a column.
        texts = {*part.get_cat_feature_indices(), *part.get_text_feature_indices()}
        names = enumerate(_names(part))
        return [Feature(name, "verbatim" if at in texts else "number") for at, name in names]
    if not {"columns", "trees"} <= vars(part).keys():
        return []
    categories = vars(part).get("categories", {})
    if isinstance(categories, list):
        categories = _lightgbm_categories(categories, part.saved)
    return [_column(name, categories.get(at)) for at, name in enumerate(_names(part))]


def _column(name: str, categories: list[Any] | None) -> Feature:
    if not categories:
        return Feature(name, "number")
    if str(categories[-1]).endswith("\N{REPLACEMENT CHARACTER}"):
        raise ValueError(
            f"The model's categories for {quoted(name)} are cut short: XGBoost before 3.4 does "
            "that to text that is not ASCII. Train it with a later XGBoost, or use --train."
        )
    return Feature(name, "category", tuple(categories))


def _lightgbm_categories(stored: list[list[Any]], saved: str) -> dict[int, list[Any]]:
    """LightGBM saves the categories of a frame's columns, but not which columns those were."""
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", saved)
    positions = sorted(map(int, listed[1].split(","))) if listed else []
    if stored and len(positions) != len(stored):
        raise ValueError(
            "This LightGBM model does not record which columns its categories belong to, as "
            "happens with ordered categories. Train it with unordered ones, or use --train."
        )
    return dict(zip(positions, stored, strict=False))
