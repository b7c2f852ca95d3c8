"""The quick way through a long text file, for as far as it has nothing but plain rows."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from uqframe.cli.reading.cells import ArrowCells
from uqframe.cli.reading.limits import MOST_CELL_CHARACTERS
from uqframe.cli.reading.table import CHUNK_ROWS, Chunk

RUN_CHARACTERS = 2**20
_HELD_PIECES = 2  # the file's end may hold notes, and is left to the careful reader


def regular_chunks(
    pieces: Iterator[str], delimiter: str, header: Sequence[str], top: int
) -> Iterator[Chunk]:
    """The rows below line `top`, from pieces of whole lines. It stops before any oddity."""
    line, run, size = top + 1, [], 0
    held: deque[str] = deque()
    for piece in pieces:
        if top:
            lines = io.StringIO(piece, newline="")
            top -= len(list(islice(lines, top)))
            piece = lines.read()
        if '"' in piece or len(piece) > MOST_CELL_CHARACTERS:
            return
        held.append(piece)
        if len(held) > _HELD_PIECES:
            run.append(held.popleft())
            size += len(run[-1])
        if size >= RUN_CHARACTERS:
            if not (columns := _split("".join(run), delimiter, header)):
                return
            rows = len(columns[0])
            for start in range(0, rows, CHUNK_ROWS):
                part = [ArrowCells(column[start : start + CHUNK_ROWS]) for column in columns]
                numbers = range(line + start, line + start + len(part[0]))
                yield Chunk(part, numbers, size * len(numbers) // rows)
            line, run, size = line + rows, [], 0


def _split(text: str, delimiter: str, header: Sequence[str]) -> list[Any]:
    """Nothing, if a row is ragged, is empty or repeats the header."""
    names, content = [str(at) for at in range(len(header))], text.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return []
    columns = [column.combine_chunks() for column in table.columns]
    if pc.any(pc.equal(columns[-1], header[-1])).as_py():
        return []
    empty = pa.scalar(True)
    for column in columns:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not pc.any(empty).as_py():
            return columns
    return []
