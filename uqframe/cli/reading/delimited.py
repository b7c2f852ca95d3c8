"""CSV and its relatives.

These are parsed with `csv`, not pandas, which pads short rows in silence and does not say on
which line a row stood.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from uqframe.cli.reading.encoding import examine, open_bytes
from uqframe.cli.reading.layout import Layout, Record, find_layout, tabulate
from uqframe.cli.reading.table import MOST_CELL_CHARACTERS, InputFile, Table

_DELIMITERS = "\t;,|"  # in a tie, the one that is rarer inside cells


class _BadLine(ValueError):
    """A line that `csv` cannot split."""


@dataclass(frozen=True)
class _Text:
    source: InputFile
    encoding: str
    skip: int  # lines that are not parsed at all

    def open(self) -> io.TextIOWrapper:
        raw: Any = open_bytes(self.source)
        return io.TextIOWrapper(raw, self.encoding, newline="")

    def records(self, dialect: dict[str, Any]) -> Iterator[Record]:
        with self.open() as file:
            for _ in zip(range(self.skip), file, strict=False):
                pass
            # DOS ends a file with Ctrl-Z.
            reader = csv.reader(filter("\x1a".__ne__, file), **dialect)
            first = line = self.skip + 1
            try:
                for row in reader:
                    yield line, row
                    line = first + reader.line_num
            except csv.Error as error:
                raise _BadLine(f"{self.source.name}, line {line}: {_explained(error)}") from error

    def layout(self, dialect: dict[str, Any]) -> Layout | None:
        """From the lines up to the first bad one, which is reported when the rows are read."""

        def readable() -> Iterator[Record]:
            with suppress(_BadLine):
                yield from self.records(dialect)

        with closing(record for record in readable()) as records:
            return find_layout(self.source, records)


def read_delimited(source: InputFile) -> Table:
    csv.field_size_limit(MOST_CELL_CHARACTERS)
    encoding, lines = examine(source)
    text = _Text(source, encoding, source.options.skip_rows or 0)
    with text.open() as file:
        start = file.read(2**16)
    delimiters = source.options.delimiter or _DELIMITERS
    if hint := re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', start, re.IGNORECASE):  # Excel's
        delimiters = source.options.delimiter or hint[1]
        text = _Text(source, encoding, max(text.skip, 1))

    dialects = [_dialect(delimiter, start) for delimiter in delimiters if delimiter in start]
    dialects = dialects or [_dialect(source.options.delimiter or ",", start)]
    readings = [(text.layout(dialect), dialect) for dialect in dialects]
    layout, dialect = max(readings, key=lambda pair: pair[0].merit if pair[0] else ())
    if layout is None:
        for _ in text.records(dialect):  # a bad first line is the fault, not an empty file
            pass
    return tabulate(
        source,
        layout,
        lambda: text.records(dialect),
        last_line=lines,
        unit="line",
        usual_decimal=None if dialect["delimiter"] == ";" else ".",
    )


def _dialect(delimiter: str, start: str) -> dict[str, Any]:
    spaced = delimiter == " " or re.search(f'{re.escape(delimiter)} +"[^"]', start) is not None
    dialect = {"delimiter": delimiter, "skipinitialspace": spaced, "strict": True}
    if delimiter == "\t" and re.search(r'(^|[\t\n])"[^"\t\n]*"[^"\t\r\n]', start):
        dialect["quoting"] = csv.QUOTE_NONE  # in many TSV files, a quote is just a character
    return dialect


def _explained(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is longer than the limit of {MOST_CELL_CHARACTERS:,} characters, or a quote "
            "is never closed. Shorten the cell or close the quote."
        )
    return (
        "a quote opens a cell and does not close at its end. Close it, and double any quote "
        'inside a quoted cell ("").'
    )
