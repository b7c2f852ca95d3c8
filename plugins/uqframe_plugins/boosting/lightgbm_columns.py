"""LightGBM saves the categories of a frame's columns in order, but not which columns those were."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from uqframe.tables import Schema, category_codes
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins.boosting.booster import label_columns, of_another_type


def largest_code(values_seen: str) -> float:
    """From a column's "[low:high]", its list of codes, or "none"; infinite if they are no codes."""
    if values_seen == "none":
        return 0.0
    values = [float(value) for value in values_seen.strip("[]").split(":")]
    are_codes = min(values) >= 0 and all(value.is_integer() for value in values)
    return max(values) if are_codes or not values_seen.startswith("[") else np.inf


def placed(columns: Schema, categories: list[list[Any]], largest_codes: Array) -> Schema:
    """The kind of each column where the codes seen in training leave no doubt, and no other.

    `categorical_feature` does not tell: it may list integers, and leaves out ordered categories.
    """
    columns = Schema(columns.count, columns.names)
    sizes = [max(len(each), 1) for each in categories]
    # A column that ran through just as many codes is a surer sign than one that merely fits.
    choices = _choices(sizes, lambda size: largest_codes == size - 1)
    possible = _choices(sizes, lambda size: largest_codes < size)
    known = {
        int(positions[0]): tuple(labels)
        for labels, positions in zip(categories, choices or possible, strict=False)
        if len(positions) == 1
    }
    kinds: dict[int, Any] = dict.fromkeys(known, "category")
    if len(known) == len(categories):
        return replace(columns, kinds=kinds, categories=known, usual_kind="number")
    numbers = set(range(columns.count)).difference(*(each.tolist() for each in possible))
    kinds |= dict.fromkeys(sorted(numbers) if possible else (), "number")
    return replace(columns, kinds=kinds, categories=known)


def coded(
    frame: Any, schema: Schema, categories: list[list[Any]], largest_codes: Array
) -> dict[int, Array]:
    """The codes of the frame's columns of labels, which take the categories in order."""
    if not categories:
        return {}
    labelled = label_columns(frame)
    if len(labelled) != len(categories):
        lacking = [schema.label(at) for at in schema.categories if at not in labelled]
        raise ValueError(
            f"The model was fitted on a frame with {len(categories)} categorical columns, but X "
            f"has {len(labelled)}: {list(frame.columns[labelled])[:10]}. Give "
            f"{', '.join(lacking[:10]) or 'the columns'} the same dtype as in training, with "
            ".astype('category')."
        )
    codes = {}
    for position, known in zip(labelled, categories, strict=True):
        if largest_codes[position] >= max(len(known), 1):
            raise ValueError(
                f"Column {schema.label(position)} of X was not categorical in training. "
                "Give the columns the dtypes that they had then."
            )
        # To LightGBM, a category that it never saw is a missing value.
        codes[position], unseen = category_codes(frame.iloc[:, position], known)
        if odd := of_another_type(unseen, known):
            raise ValueError(
                f"Column {schema.label(position)} of X holds {odd[0]!r}, but its categories in "
                f"training were of another type, such as {known[0]!r}. Give it the type that it "
                "had in training."
            )
    return codes


def _choices(sizes: list[int], fits: Callable[[int], Array]) -> list[Array]:
    """Where each list of categories can be, in some placing of them all; empty if there is none."""
    choices = [np.flatnonzero(fits(size)) for size in sizes]
    if not all(map(len, choices)):
        return []
    for index in range(1, len(choices)):
        choices[index] = choices[index][choices[index] > choices[index - 1][0]]
        if not len(choices[index]):
            return []
    for index in reversed(range(len(choices) - 1)):
        choices[index] = choices[index][choices[index] < choices[index + 1][-1]]
    return choices
