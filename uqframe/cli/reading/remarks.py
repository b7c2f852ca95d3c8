"""Rows that are not data: units under the header, and totals and notes under the table."""

import re
from collections.abc import Collection, Sequence

from uqframe.cli.reading.cells import NUMBER_GAPS
from uqframe.cli.reading.layout import (
    Layout,
    Record,
    column_of,
    extent,
    holds_numbers,
    indent,
    text_at,
)
from uqframe.cli.reading.numbers import is_number, split_unit

_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_NOTE = re.compile(
    r"[*†©]|# |```|\(\d+ rows?\b|(sources?|notes?)\b|[^\W\d][\w ]{0,30}:( |$)|(\S+ ){2}\S",
    re.IGNORECASE,
)


def has_units_row(layout: Layout, missing: Collection[str]) -> bool:
    """Whether the first row has short words, which never come again, where numbers belong."""
    if len(layout.body) < 2:
        return False
    (_, row), *others = layout.body
    units, has_other_words = set(), False
    for at in range(extent(row)):
        text, column = text_at(row, at), column_of(others, at)
        if text in NUMBER_GAPS or text in missing:
            continue
        if is_number(split_unit(text)[0]) or text in column or len(text) > 30:
            return False
        if holds_numbers(column):
            units.add(text)
        elif not _BRACKETED.fullmatch(text):
            has_other_words = True
    return len(units) > has_other_words


def footer_kind(record: Record, above: Sequence[Record], width: int) -> str | None:
    """What the last row is, if it is not data like the rows above it."""
    line, row = record
    at = indent(row)
    first, *rest = [text for place in range(len(row)) if (text := text_at(row, place))]
    column = column_of(above, at)
    if _TOTAL.fullmatch(first) and rest and first not in column:
        is_sums = all(is_number(split_unit(text)[0]) or text[0] == "=" for text in rest)
        return "a row of totals" if is_sums else None
    if width < 2 or is_number(first) or first in column:
        return None
    is_prose = _NOTE.match(first) and sum(map(bool, map(_NOTE.match, column))) <= len(column) / 4
    if rest:
        is_short = len(rest) + 1 <= width / 2 and not any(map(is_number, rest))
        is_labelled = ":" in first and len(rest) + 1 < width
        return "a note" if is_prose and (is_short or is_labelled) else None
    stands_apart = len(above) > 1 and line - above[-1][0] > above[-1][0] - above[-2][0]
    return "a note" if is_prose or (stands_apart and " " in first) else None
