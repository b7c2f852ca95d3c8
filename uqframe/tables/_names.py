"""Finding a model's columns among a frame's."""

import difflib
from collections import Counter
from collections.abc import Collection
from typing import Any

from uqframe.errors import warn


def find_columns(
    names: tuple[str, ...], labels: list[Any], optional: Collection[int]
) -> list[int | None] | None:
    """Where each name is among the labels; None as a whole if the columns go by position."""
    given = tuple(map(str, labels))
    if given == names:
        return None
    if names == tuple(map(str, range(len(names)))):
        # Some libraries number an array's columns. Such numbers are positions, not names.
        if set(given).isdisjoint(names):
            return None
        raise ValueError(
            f"The model was fitted on the numbered columns 0 to {len(names) - 1}, but those of X "
            f"are others or in another order: {list(given[:10])}. Select them in order."
        )
    place = {spelling: at for at, label in enumerate(labels) for spelling in _spellings(label)}
    place |= {name: at for at, name in enumerate(given)}
    missing = [name for at, name in enumerate(names) if name not in place and at not in optional]
    if missing:
        raise ValueError(_missing(missing, [name for name in given if name not in names]))
    counts = Counter(given) | Counter(names)
    if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
        raise ValueError(
            f"The feature names {repeated[:10]} are repeated, so the columns of X cannot be "
            "matched by name. Give each column its own name."
        )
    return [place.get(name) for name in names]


def warn_if_out_of_order(labels: list[Any]) -> None:
    numbers = list(range(len(labels)))
    if all(type(label) is int for label in labels) and labels != numbers == sorted(labels):
        warn(
            "The columns of X are numbered out of order. The model knows no names, so it takes "
            "them by position: sort them, unless it was fitted on them in this order."
        )


def _spellings(label: Any) -> list[str]:
    """LightGBM replaces spaces, and XGBoost joins the levels of a MultiIndex."""
    levels = label if isinstance(label, tuple) else (label,)
    return [str(label).replace(" ", "_"), " ".join(map(str, levels))]


def _missing(missing: list[str], others: list[str]) -> str:
    close = difflib.get_close_matches(missing[0].lower(), map(str.lower, others[:1000]), n=1)
    guess = [name for name in others if name.lower() in close]
    return (
        "The columns of X do not match the feature names that the model was fitted on: missing "
        f"{missing[:10]}."
        + (f" Its other columns are {others[:10]}." if others else "")
        + (f" Is {guess[0]!r} meant for {missing[0]!r}?" if guess else "")
    )
