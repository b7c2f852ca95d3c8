"""A file of labelled rows, read whole, as `X` and `y`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from uqframe._math.arrays import Array
from uqframe.cli.options import ReadOptions
from uqframe.cli.reading import open_table
from uqframe.cli.reading.cells import category_key
from uqframe.cli.reading.columns import Feature
from uqframe.cli.reading.features import FeatureReader
from uqframe.cli.reading.labels import read_labels, read_quantities
from uqframe.cli.reading.survey import FEW, Survey
from uqframe.cli.reading.table import Chunk, Table
from uqframe.cli.terminal import counted, quoted, say


@dataclass(frozen=True)
class Examples:
    """The rows that have a label, and how their columns were read."""

    X: pd.DataFrame
    y: Array
    features: list[Feature]
    target: Feature
    is_labelled: list[bool]  # for every row of the file
    reader: FeatureReader


def load_labelled(
    path: Path, target: str, ignore: Sequence[str], reading: ReadOptions, *, numeric: bool = False
) -> tuple[pd.DataFrame, Array]:
    """Read the features and labels of the rows that have a label, and count the others aloud.

    Returns
    -------
    X : DataFrame
        Every named column but `target` and `ignore`: floats, dates, or strings in a column of
        objects, with NaN for gaps.
    y : array
        The labels as they are written: integers if all are plain integers, or else strings.
        There are at least two classes. With `numeric`, floats.
    """
    with open_table(path, reading, [target]) as table:
        examples = read_labelled(table, target, ignore, reading.text, numeric=numeric)
    return examples.X, examples.y


def read_labelled(
    table: Table, target: str, ignore: Sequence[str], text: Sequence[str], *, numeric: bool = False
) -> Examples:
    """`load_labelled`, from a table that is open; `text` is the option --text."""
    label_at = table.position(target, "--target")
    left_out = {label_at, *table.positions(ignore, "--ignore")}
    as_text = table.positions(text, "--text")
    if numeric:
        y, is_labelled, wanted = read_quantities(table, label_at)
    else:
        y, is_labelled = read_labels(table, label_at, label_at in as_text)
        wanted = Feature(table.names[label_at], "verbatim")

    def labelled_chunks() -> Iterator[Chunk]:
        flags = iter(is_labelled)
        for chunk in table.chunks():
            if any(keep := [next(flags) for _ in chunk.lines]):
                yield chunk if all(keep) else chunk.only(keep)

    surveys = {at: Survey(table, at) for at in table.usable(left_out)}
    for chunk in labelled_chunks():
        for at, survey in surveys.items():
            survey.add(table.values(chunk, at))
    if not any(survey.filled for survey in surveys.values()):
        raise ValueError(
            f"{table.name} has nothing to learn from beside {quoted(target)}. It needs at least "
            "one more column with values that is not ignored."
        )
    features = [s.feature(table.names[at], as_text=at in as_text) for at, s in surveys.items()]
    reader = FeatureReader(table, [f for f in features if f.form != "empty"], may_be_text=True)
    X = pd.concat([reader.frame(one, count=True) for one in labelled_chunks()], ignore_index=True)
    reader.report()
    for feature in features:
        if feature.form == "empty":
            say(f"Column {quoted(feature.name)} in {table.name} has no values, so it is left out.")
    _warn_of_useless_columns(table, X)
    features = [_with_categories(table, f, X[f.name]) if f.form == "text" else f for f in features]
    return Examples(X, y, features, wanted, is_labelled, reader)


def _with_categories(table: Table, feature: Feature, column: pd.Series) -> Feature:
    counts = column.value_counts()
    first: dict[str, str] = {}
    twins = [one for one in counts.index if first.setdefault(category_key(one), one) != one]
    if twins:
        warnings.warn(
            f"{quoted(first[category_key(twins[0])])} and {quoted(twins[0])} count as two "
            f"categories in column {quoted(feature.name)} in {table.name}. If they are one, spell "
            f"them alike: a rarer spelling is in {counted(int(counts[twins].sum()), 'row')}.",
            stacklevel=1,
        )
    return replace(feature, categories=tuple(sorted(counts.index)))


def _warn_of_useless_columns(table: Table, X: pd.DataFrame) -> None:
    for name, column in X.items():
        if column.dtype == object and column.nunique() > max(FEW, 0.9 * column.count()):
            fault = "has another text in nearly every row, like an ID"
        elif column.dtype == float and len(column) > FEW and (column.diff().iloc[1:] == 1).all():
            fault = "numbers the rows, like an ID"
        else:
            continue
        warnings.warn(
            f"Column {quoted(name)} in {table.name} {fault}, so a model can learn nothing from "
            "it. Leave it out with --ignore.",
            stacklevel=1,
        )
