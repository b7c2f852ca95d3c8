"""A file of labelled rows, read whole, as `X` and `y`."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.cli.options import ReadOptions
from uqframe.cli.reading import open_table
from uqframe.cli.reading.features import FeatureReader, Survey
from uqframe.cli.reading.numbers import is_number
from uqframe.cli.reading.table import GAPS, Chunk, Table, as_texts, tidy
from uqframe.cli.terminal import counted, listing, quoted, say

MOST_CLASSES = 500
_MOST_NUMBERED_CLASSES = 100
_FEW = 20  # so few distinct values may be classes or categories, whatever they look like

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def load_labelled(
    path: Path, target: str, ignore: Sequence[str], reading: ReadOptions
) -> tuple[pd.DataFrame, Array]:
    """Read the features and labels of the rows that have a label, and count the others aloud.

    Returns
    -------
    X : DataFrame
        Every named column but `target` and `ignore`: floats, or strings in a column of objects,
        with NaN for gaps.
    y : array
        The labels as they are written: integers if all are plain integers, or else strings.
        There are at least two classes.
    """
    with open_table(path, reading, [target]) as table:
        return read_labelled(table, target, ignore, reading.text)


def read_labelled(
    table: Table, target: str, ignore: Sequence[str], text: Sequence[str]
) -> tuple[pd.DataFrame, Array]:
    """`load_labelled`, from a table that is open; `text` is the option --text."""
    label_at = table.position(target, "--target")
    left_out = {label_at, *table.positions(ignore, "--ignore")}
    as_text = table.positions(text, "--text")
    labels, is_labelled = _labels(table, label_at, label_at in as_text)

    def labelled_chunks() -> Iterator[Chunk]:
        flags = iter(is_labelled)
        for chunk in table.chunks():
            keep = [next(flags) for _ in chunk.lines]
            yield chunk if all(keep) else chunk.only(keep)

    surveys = {at: Survey(table.options) for at in table.usable(left_out)}
    for chunk in labelled_chunks():
        for at, survey in surveys.items():
            survey.add(chunk.columns[at])
    features = [s.feature(table.names[at], as_text=at in as_text) for at, s in surveys.items()]
    if not any(survey.filled for survey in surveys.values()):
        raise ValueError(
            f"{table.name} has nothing to learn from beside {quoted(target)}. It needs at least "
            "one more column with values that is not ignored."
        )
    reader = FeatureReader(table, features, may_be_text=True)
    X = pd.concat(map(reader.frame, labelled_chunks()), ignore_index=True)
    _warn_of_useless_columns(table, X)
    return X, labels


def _labels(table: Table, at: int, as_text: bool) -> tuple[Array, list[bool]]:
    """The labels that there are, and for each row whether it has one."""
    column = f"{quoted(table.names[at])} in {table.name}"
    written: list[str] = []
    counts: Counter[str] = Counter()
    for chunk in table.chunks():
        texts = list(map(tidy, as_texts(chunk.columns[at])))
        written += texts
        counts.update(texts)
        if len(counts) > 2 * MOST_CLASSES:
            break

    gaps = {"", "?", "#N/A", *table.options.missing}
    doubtful = {label for label in counts if label in GAPS} - gaps
    certain = counts.keys() - gaps - doubtful
    if not as_text and len(certain) > 1 and all(map(_is_plain_number, certain)):
        gaps |= doubtful  # among numbers, NA is no label
    classes = Counter({label: count for label, count in counts.items() if label not in gaps})
    _check_classes(classes, column, as_text)

    if unlabelled := len(written) - classes.total():
        marks = listing(sorted(counts.keys() & gaps - {""}))
        say(
            f"Left out {counted(unlabelled, 'row')} of {len(written):,} with no label in column "
            f"{column}{f' (marked {marks})' if marks else ''}."
        )
    for label in [] if as_text else sorted(doubtful - gaps):
        say(f"{quoted(label)} is read as a class of {column}. If it is a gap: --missing {label}")
    _warn_of_twins(classes, column)

    is_labelled = [label in classes for label in written]
    labels = np.array(list(compress(written, is_labelled)), dtype=object)
    numbered = all(_INTEGER.fullmatch(label) for label in classes)
    return labels.astype(np.int64) if numbered else labels, is_labelled


def _is_plain_number(label: str) -> bool:
    return is_number(label) and not re.match(r"0[0-9]", label)


def _check_classes(classes: Counter[str], column: str, as_text: bool) -> None:
    size = len(classes)
    if size == 0:
        raise ValueError(f"No row has a label in column {column}. Check --target.")
    if size == 1:
        raise ValueError(
            f"Column {column} has only one class, {listing(classes)}. A classifier needs rows "
            "of at least two."
        )
    many = f"more than {MOST_CLASSES}" if size > MOST_CLASSES else str(size)
    mostly_unique = size > max(_FEW, classes.total() / 2)
    if not as_text and sum(map(is_number, classes)) > 0.9 * size:
        whole = all(re.fullmatch(r"[+-]?[0-9]+([.,]0)?", label) for label in classes)
        if mostly_unique or size > (_MOST_NUMBERED_CLASSES if whole else _FEW):
            raise ValueError(
                f"Column {column} holds {many} different numbers, so it looks like a quantity "
                "to predict (regression), and uqframe needs classes. Group the values, choose "
                "another --target, or name the column in --text if they really are classes."
            )
    if size > MOST_CLASSES:
        raise ValueError(
            f"Column {column} has too many classes: the limit is {MOST_CLASSES}. Group them, or "
            "choose another --target."
        )
    if mostly_unique and not as_text:
        raise ValueError(
            f"Column {column} has {size} different labels in {classes.total():,} rows, so it "
            "looks like an ID, not classes. Choose another --target, or name the column in --text."
        )


def _warn_of_twins(classes: Counter[str], column: str) -> None:
    first: dict[str, str] = {}
    for label in classes:
        twin = first.setdefault(re.sub(r"(?<=[0-9])[.,]0+$", "", label.casefold()), label)
        if twin != label:
            warnings.warn(
                f"{quoted(twin)} and {quoted(label)} count as two classes in column {column}. "
                "If they are one, spell them alike.",
                stacklevel=1,
            )


def _warn_of_useless_columns(table: Table, X: pd.DataFrame) -> None:
    for name, column in X.items():
        if column.isna().all():
            fault = "has no values"
        elif column.dtype == object and column.nunique() > max(_FEW, 0.9 * column.count()):
            fault = "has another text in nearly every row, like an ID"
        elif column.dtype != object and len(column) > _FEW and (column.diff().iloc[1:] == 1).all():
            fault = "numbers the rows, like an ID"
        else:
            continue
        warnings.warn(
            f"Column {quoted(name)} in {table.name} {fault}, so a model can learn nothing from "
            "it. Leave it out with --ignore.",
            stacklevel=1,
        )
