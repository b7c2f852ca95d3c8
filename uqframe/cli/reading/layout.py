"""Finding the table among title rows, blank rows and margins, in text files and sheets alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from uqframe.cli.reading.numbers import is_number
from uqframe.cli.reading.table import (
    Chunk,
    InputFile,
    Table,
    as_text,
    check_width,
    name_key,
    rows_per_chunk,
)
from uqframe.cli.terminal import counted, say

Record = tuple[int, list[Any]]
"""A row's line number and its cells."""

_SAMPLE_ROWS = 100
_CHUNK_CHARACTERS = 2**24


@dataclass(frozen=True)
class Layout:
    """The header, and the rows just above and below it."""

    titles: list[Record]
    header: Record
    body: list[Record]
    matches: int  # how many of the expected names the header has

    @property
    def merit(self) -> tuple[int, bool, float, int]:
        """Larger for the likelier of two ways to read a file."""
        width = _extent(self.header[1])
        even = sum(_extent(row) <= width <= len(row) for _, row in self.body)
        return self.matches, width > 1, round(even / max(len(self.body), 1), 1), width


def find_layout(source: InputFile, records: Iterable[Record]) -> Layout | None:
    """The header is the row with most expected names, or else the first that spans the table."""
    skip = source.options.skip_rows
    filled = (r for r in records if r[0] > (skip or 0) and not _is_blank(r[1]))
    sample = []
    for record in islice(filled, _SAMPLE_ROWS):
        check_width(source, _extent(record[1]))
        sample.append(record)
    if not sample:
        return None
    expected = set(map(name_key, source.expected))
    extents = Counter(_extent(row) for _, row in sample[len(sample) // 2 :])
    width = max(extents, key=lambda extent: (extents[extent], extent))
    used = sum(any(_has(row, at) for _, row in sample) for at in range(width))

    fitness: list[tuple[int, bool]] = []
    for _, row in sample[: None if skip is None else 1]:
        names = [name_key(as_text(cell)) for cell in row]
        matches = len(expected.intersection(names))
        if matches == 1 and any(spans for _, spans in fitness) and any(map(is_number, names)):
            matches = 0  # a row of data in which one cell happens to be a name
        fitness.append((matches, _extent(row) >= width and sum(map(bool, names)) >= used / 2))
        if fitness[-1] == (len(expected), True):
            break
    at = fitness.index(max(fitness))
    return Layout(sample[:at], sample[at], sample[at + 1 :], fitness[at][0])


def tabulate(
    source: InputFile,
    layout: Layout | None,
    records: Callable[[], Iterator[Record]],
    *,
    last_line: int | None,
    unit: str,
    usual_decimal: str | None = ".",
) -> Table:
    """The table under the header. Rows of a sheet may end early; lines of text may not."""
    if layout is None:
        below = " below the skipped rows" if source.options.skip_rows else ""
        raise ValueError(f"{source.name} is empty{below}. It needs a header and rows of data.")
    header_line, header = layout.header
    _check_names(source, layout, unit)
    if layout.titles:
        say(
            f"Skipped {counted(len(layout.titles), unit)} of text above the header in {unit} "
            f"{header_line} of {source.name}."
        )
    start = min(_indent(row) for _, row in [layout.header, *layout.body])
    stop = _extent(header)
    if unit == "row" or all(len(row) == len(header) for _, row in layout.body):
        stop = max(_extent(row) for _, row in [layout.header, *layout.body])
    # Programs that end each line with a delimiter do not always do so in the header.
    lengths = {stop, len(header), *(len(row) for _, row in layout.body[:1] if len(row) > stop)}

    # Files that were joined repeat the header. A short one, or one of numbers, could be data.
    words = sum(_has(header, at) and not is_number(as_text(header[at])) for at in range(stop))
    repeated = header if words > 2 else None

    def trimmed(line: int, row: list[Any]) -> list[Any]:
        if unit == "line" and (len(row) not in lengths or _extent(row) > stop):
            raise ValueError(
                f"{source.name}, line {line}: ragged row, with {counted(len(row), 'cell')} where "
                f"the header in line {header_line} has {stop}. Mend or remove the line, and put "
                "quotes round cells that hold the delimiter. If the file was misread, set "
                "--delimiter or --skip-rows."
            )
        if _extent(row) > stop or _indent(row) < start:
            raise ValueError(
                f"{source.name}, {unit} {line}: a cell stands outside the columns of the header "
                f"in {unit} {header_line}. Remove it, or give its column a name."
            )
        return row[start:stop] + [None] * (stop - len(row))

    def chunks() -> Iterator[Chunk]:
        size = rows_per_chunk(stop - start)
        rows: list[list[Any]] = []
        lines: list[int] = []
        characters = 0
        for line, row in records():
            text = "".join(row if unit == "line" else map(as_text, row))
            if line <= header_line or not text.strip() or row == repeated:
                continue
            rows.append(trimmed(line, row) if start or len(row) != stop else row)
            lines.append(line)
            characters += len(text)
            if len(rows) == size or characters > _CHUNK_CHARACTERS:
                yield Chunk(list(zip(*rows, strict=True)), lines)
                rows, lines, characters = [], [], 0
        if rows:
            yield Chunk(list(zip(*rows, strict=True)), lines)

    names = [as_text(cell) for cell in [*header, *[""] * stop][start:stop]]
    count = last_line and max(last_line - header_line, 0)
    return Table(source, names, chunks, count, unit, usual_decimal)


def _check_names(source: InputFile, layout: Layout, unit: str) -> None:
    """Refuse a row of data as the header. Numbers in even steps, such as years, can be names."""
    line, header = layout.header
    names = [text for cell in header if (text := as_text(cell).strip())]
    numbers = [name for name in names if is_number(name)]
    if layout.matches > 1 or source.options.skip_rows is not None:
        return
    if len(numbers) < max(len(names) - 1, 2 if layout.matches else 1, len(names) / 2):
        return
    if len(numbers) > 1 and all(number.isdecimal() for number in numbers):
        steps = {int(after) - int(before) for before, after in pairwise(numbers)}
        if len(steps) == 1 and min(steps) > 0:
            return
    raise ValueError(
        f"{source.name} seems to have no header: {unit} {line} holds numbers, not column names. "
        f"Add a row of names, or pass --skip-rows {line - 1} if these are the names."
    )


def _has(row: Sequence[Any], at: int) -> bool:
    return at < len(row) and bool(as_text(row[at]).strip())


def _is_blank(row: Sequence[Any]) -> bool:
    return _indent(row) == len(row)


def _indent(row: Sequence[Any]) -> int:
    return next((at for at in range(len(row)) if _has(row, at)), len(row))


def _extent(row: Sequence[Any]) -> int:
    return next((at + 1 for at in reversed(range(len(row))) if _has(row, at)), 0)
