"""Tables written as CSV, TSV, gzip, Parquet or xlsx, with no cell that a spreadsheet would run."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqframe.cli.reading.cells import ArrowCells, Cells, as_texts
from uqframe.cli.reading.numbers import is_number
from uqframe.cli.terminal import counted, plain, say
from uqframe.cli.writing.whole import whole_file

Write = Callable[[Sequence[Cells]], None]

_MAY_BE_FORMULA = re.compile(r"\n(?:[\t\r]|\s*(?:[=@]|[+-](?![0-9.]++(?:[eE][+-]?[0-9]+)?\n)))")
_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?![+\-\s]*$)")


def write_csv(frame: pd.DataFrame, path: Path, inputs: Iterable[Path] = ()) -> None:
    """Write a frame, without its index, through `whole_file` and with formulas defused."""
    with whole_file(path, inputs) as file, delimited(file, list(map(str, frame.columns))) as write:
        write([column.tolist() for _, column in frame.items()])


@contextmanager
def delimited(
    file: IO[bytes],
    header: Sequence[str],
    delimiter: str = ",",
    *,
    zipped: bool = False,
    on_screen: bool = False,
) -> Iterator[Write]:
    """Yields the function that appends columns of cells to a UTF-8 text file."""
    defused = 0

    def write(columns: Sequence[Cells]) -> None:
        nonlocal defused
        safe, is_bare = [], len(columns) > 1
        joined, count = ([], 0) if on_screen else _joined(columns, delimiter)
        for column in map(as_texts, columns[count:]):
            text = "\n" + "\n".join(column) + "\n"
            is_bare &= text.count("\n") == len(column) + 1
            is_bare &= not any(mark in text for mark in (delimiter, '"', "\r"))
            if _MAY_BE_FORMULA.search(text):
                guarded = [_defused(cell) for cell in column]
                defused += sum(new is not old for new, old in zip(guarded, column, strict=True))
                column = guarded
            safe.append(list(map(plain, column)) if on_screen else column)
        if count:
            safe = [joined, *safe] if is_bare else [*map(as_texts, columns[:count]), *safe]
        sink.write(
            (_bare_lines if is_bare else _lines)(safe, delimiter).encode(errors="backslashreplace")
        )

    with ExitStack() as stack:
        sink: Any = file
        if zipped:  # with no name or time in it, the same rows give the same bytes
            sink = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        write([[name] for name in header])
        yield write
    if defused:
        say(f"Put ' before {counted(defused, 'cell')} that a spreadsheet would run as a formula.")


def _joined(columns: Sequence[Cells], delimiter: str) -> tuple[list[str], int]:
    """The first columns as one, as far as they are in Arrow and need no quotes and no guard."""
    number = r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]{1,3})?"
    harmless = rf'^({number}|[^\pC\pZ=@+\-"{delimiter}][^\pC"{delimiter}]*|)$'
    arrays = []
    for cells in columns:
        if not isinstance(cells, ArrowCells):
            break
        if not pc.all(pc.match_substring_regex(cells.array, harmless)).as_py():
            break
        arrays.append(cells.array)
    if not arrays:
        return [], 0
    lines = pc.binary_join_element_wise(*arrays, pa.scalar(delimiter, arrays[0].type))
    return ArrowCells(lines).texts, len(arrays)


def _defused(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not is_number(cell.strip(" ")) else cell


def _bare_lines(columns: Sequence[Sequence[str]], delimiter: str) -> str:
    """Several times quicker than `csv`, where no cell needs quotes."""
    return "\n".join(map(delimiter.join, zip(*columns, strict=True))) + "\n"


def _lines(columns: Sequence[Sequence[str]], delimiter: str) -> str:
    # Before Python 3.13, csv quotes a lone carriage return only if the line end has one.
    has_return = any("\r" in "".join(column) for column in columns)
    text = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()
