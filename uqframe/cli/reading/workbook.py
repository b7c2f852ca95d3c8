"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from uqframe.cli.failures import import_extra
from uqframe.cli.reading.layout import Record, find_layout, tabulate
from uqframe.cli.reading.table import MOST_CELL_CHARACTERS, InputFile, Table, name_key
from uqframe.cli.terminal import listing, quoted, say

_ESCAPE = re.compile("_x(00[01][0-9A-F])_")  # how a workbook holds control characters


def read_workbook(source: InputFile, stack: ExitStack) -> Table:
    openpyxl = import_extra("openpyxl", "files", f"Reading the workbook {source.name}")
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and other things unread
    file = stack.enter_context(source.path.open("rb"))
    with _damage_reported(source):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = _candidates(source, book.worksheets)
    sizes = {sheet.title: sheet.max_row for sheet in sheets}
    found = [(find_layout(source, _records(source, sheet)), sheet) for sheet in sheets]
    layout, sheet = max(found, key=lambda pair: pair[0].merit[:2] if pair[0] else ())
    if sum(other is not None for other, _ in found) > 1:
        say(f"Reading sheet {quoted(sheet.title)} of {source.name}. For another, set --sheet.")
    return tabulate(
        source, layout, lambda: _records(source, sheet), last_line=sizes[sheet.title], unit="row"
    )


def _candidates(source: InputFile, sheets: list[Any]) -> list[Any]:
    wanted = source.options.sheet
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if named := [sheet for sheet in sheets if name_key(sheet.title) == name_key(wanted)]:
        return named
    raise ValueError(
        f"{source.name} has no sheet {quoted(wanted)}. "
        f"Its sheets: {listing(sheet.title for sheet in sheets)}."
    )


def _records(source: InputFile, sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state a size that would cut rows off
    for number, row in enumerate(_rows(source, sheet), start=1):
        if any(isinstance(cell, str) and len(cell) > MOST_CELL_CHARACTERS for cell in row):
            raise ValueError(
                f"{source.name}, row {number}: a cell is longer than the limit of "
                f"{MOST_CELL_CHARACTERS:,} characters."
            )
        yield number, row


def _rows(source: InputFile, sheet: Any) -> Iterator[list[Any]]:
    with _damage_reported(source):
        for row in sheet.iter_rows():
            yield [_value(cell) for cell in row]


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # 7, shown as 007
    return value


@contextmanager
def _damage_reported(source: InputFile) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the zip and XML layers raise many kinds
        raise ValueError(
            f"{source.name} is a damaged workbook, or a zip file of another kind ({error}). "
            "Save the table as xlsx or CSV."
        ) from error
