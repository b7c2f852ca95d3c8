"""The scored rows, in the format that the name of the output asks for."""

import datetime
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.cli.failures import import_extra
from uqframe.cli.reading.table import Cells, Chunk, as_text, as_texts
from uqframe.cli.writing.delimited import delimited

SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_SHEET_CELL_CHARACTERS = 32_767

_CODE = re.compile(r"\s*(0[0-9]+|[0-9]{16,})\s*")  # digits that a number would not keep
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Scored:
    """A chunk of the input with its results."""

    chunk: Chunk
    numbers: dict[int, Array]  # the columns that the model read as numbers, by position
    has_decimal_point: bool  # the input is text, in which 1.234 is a little over one
    results: pd.DataFrame

    def result_cells(self) -> list[Cells]:
        return [column.tolist() for _, column in self.results.items()]


Append = Callable[[Scored], None]
Format = Callable[[IO[bytes], Sequence[str]], AbstractContextManager[Append]]
"""Takes the open file and the header, and yields the function that appends rows."""


def format_for(path: Path | None) -> Format:
    """Fails at once if the extension is unknown or its library is missing."""
    if path is None:
        return _text(",", on_screen=sys.stdout.isatty())
    name = path.name.lower()
    zipped = name.endswith(".gz")
    extension = Path(name.removesuffix(".gz")).suffix
    if extension in {"", ".csv", ".txt", ".tsv", ".tab"}:
        return _text("\t" if extension in {".tsv", ".tab"} else ",", zipped=zipped)
    if extension in {".parquet", ".pq"} and not zipped:
        import_extra("pyarrow.parquet", "files", f"Writing {path}")
        return _parquet
    if extension == ".xlsx" and not zipped:
        import_extra("openpyxl", "files", f"Writing {path}")
        return _workbook
    raise ValueError(
        f"Cannot tell a format from the name {path}. End it in .csv, .tsv, .csv.gz, .tsv.gz, "
        ".parquet or .xlsx."
    )


def _text(delimiter: str, **options: bool) -> Format:
    @contextmanager
    def opened(file: IO[bytes], header: Sequence[str]) -> Iterator[Append]:
        with delimited(file, header, delimiter, **options) as write:

            def append(scored: Scored) -> None:
                results = (list(map(str, cells)) for cells in scored.result_cells())
                write([*scored.chunk.columns, *results])

            yield append

    return opened


@contextmanager
def _parquet(file: IO[bytes], header: Sequence[str]) -> Iterator[Append]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = _told_apart(header)
    writer: Any = None
    numeric: set[int] = set()  # settled by the first chunk, so that a column keeps one type

    def append(scored: Scored) -> None:
        nonlocal writer
        chunk = scored.chunk
        if writer is None:
            cells = {at: as_texts(chunk.columns[at]) for at in scored.numbers}
            numeric.update(at for at in cells if not any(map(_CODE.fullmatch, cells[at])))
        metadata = None
        if chunk.arrow is None:
            inputs = [
                pa.array(scored.numbers[at], from_pandas=True)
                if at in numeric
                else pa.array([text or None for text in as_texts(cells)], pa.string())
                for at, cells in enumerate(chunk.columns)
            ]
        else:
            inputs = chunk.arrow.columns
            if chunk.arrow.schema.names == names[: len(inputs)]:
                metadata = chunk.arrow.schema.metadata  # pandas' index and types, by column name
        results = [
            pa.array(column.to_numpy())
            if column.dtype.kind in "biuf"
            else pa.array(as_texts(column.tolist()), pa.string())
            for _, column in scored.results.items()
        ]
        table = pa.Table.from_arrays([*inputs, *results], names, metadata=metadata)
        writer = writer or pq.ParquetWriter(file, table.schema)
        writer.write_table(table)

    try:
        yield append
    except BaseException:
        with suppress(Exception):  # left open, it would complain when it is collected
            writer.close()
        raise
    writer.close()


def _told_apart(header: Sequence[str]) -> list[str]:
    """Parquet's readers need every column to have a name of its own."""
    names: dict[str, None] = {}
    for name in header:
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


@contextmanager
def _workbook(file: IO[bytes], header: Sequence[str]) -> Iterator[Append]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("scored")
    sheet.freeze_panes = "A2"
    rows = 0

    def text_cell(text: str) -> Any:
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        _check_sheet_limit(len(text), _SHEET_CELL_CHARACTERS, "characters in a cell")
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # never a formula, whatever it starts with
        return cell

    def write(columns: Sequence[Cells]) -> None:
        nonlocal rows
        rows += len(columns[0])
        _check_sheet_limit(rows, SHEET_ROWS, "rows")
        for row in zip(*columns, strict=True):
            values = map(_sheet_value, row)
            sheet.append([text_cell(one) if isinstance(one, str) else one for one in values])

    _check_sheet_limit(len(header), _SHEET_COLUMNS, "columns")
    try:
        write([[name] for name in header])
        yield lambda scored: write([*_with_numbers(scored), *scored.result_cells()])
        book.save(file)
    finally:
        with suppress(Exception):  # left open, it would complain when it is collected
            sheet.close()


def _check_sheet_limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(f"An xlsx sheet holds at most {limit:,} {what}. Write CSV or Parquet.")


def _with_numbers(scored: Scored) -> Iterator[Cells]:
    """The input's columns. Text that is surely a number becomes one, for sorting and sums."""
    for at, cells in enumerate(scored.chunk.columns):
        if at in scored.numbers:
            yield [
                number if _is_written_number(cell, number) else cell
                for cell, number in zip(cells, scored.numbers[at].tolist(), strict=True)
            ]
        elif scored.has_decimal_point:
            yield [_plain_number(cell) for cell in cells]
        else:
            yield cells


def _plain_number(cell: Any) -> Any:
    return float(cell) if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) else cell


def _is_written_number(cell: Any, number: float) -> bool:
    if not isinstance(cell, str) or math.isnan(number):
        return False
    return not (_CODE.fullmatch(cell) or cell.strip().isalpha())


def _sheet_value(cell: Any) -> Any:
    """The cell itself if a sheet can hold it without loss, or else its text."""
    if isinstance(cell, np.floating):
        cell = float(str(cell))
    if isinstance(cell, int | Decimal):
        fits = len(str(cell).strip("-").replace(".", "")) <= 15
    elif isinstance(cell, float):
        fits = math.isfinite(cell)
    else:
        is_time = isinstance(cell, datetime.date | datetime.time | datetime.timedelta)
        fits = is_time and getattr(cell, "tzinfo", None) is None
    return cell if fits else as_text(cell) or None
