"""A table of any format: its header, and its cells a chunk at a time."""

import datetime
import difflib
import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from uqframe.cli.options import ReadOptions
from uqframe.cli.terminal import listing, quoted, say

MOST_COLUMNS = 20_000
MOST_CELL_CHARACTERS = 1_000_000
CHUNK_CELLS = 2**17
CHUNK_ROWS = 2**15

GAPS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "n.a.", "#N/A", "#NV", "<NA>", "\\N"}
    | {"NaN", "nan", "NAN", "NULL", "null", "Null"}
)

Cells = Sequence[Any]
"""One column of a chunk: strings from a text file, and Python's own values from other files."""

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


@dataclass(frozen=True)
class InputFile:
    """A file to be read, with what is known about it beforehand."""

    path: Path
    name: str  # for messages
    options: ReadOptions
    expected: Sequence[str]


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, by column."""

    columns: Sequence[Cells]
    lines: Sequence[int]  # where each row starts in the file
    arrow: Any = None  # the same rows as a record batch, if they come from Parquet

    def only(self, keep: Sequence[bool]) -> "Chunk":
        columns = [list(compress(cells, keep)) for cells in self.columns]
        return Chunk(columns, list(compress(self.lines, keep)))


@dataclass
class Table:
    """An open file."""

    source: InputFile
    header: Sequence[str]  # as written
    read: Callable[[], Iterator[Chunk]]
    rows: int | None  # roughly, for a progress bar
    unit: str = "row"  # what `Chunk.lines` counts
    usual_decimal: str | None = "."  # how to read 1.234 when nothing else in the file tells

    def __post_init__(self) -> None:
        check_width(self.source, len(self.header))
        self.name, self.options = self.source.name, self.source.options
        self.names = [tidy(name) for name in self.header]
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self.names):
            self._by_key[name_key(name)].append(at)

    def chunks(self) -> Iterator[Chunk]:
        """Every row, from the first. There is at least one."""
        chunk = None
        for chunk in self.read():
            yield chunk
        if chunk is None:
            raise ValueError(f"{self.name} is empty: it has a header but no rows.")

    def has(self, name: str) -> bool:
        return name_key(name) in self._by_key

    def position(self, name: str, asked_by: str) -> int:
        """Where the column is. An exact name wins over one in other letter case or spacing."""
        alike = self._by_key.get(name_key(name), [])
        found = [at for at in alike if self.names[at] == tidy(name)] or alike
        if len(found) > 1:
            raise ValueError(
                f"{self.name} has {len(found)} columns named {quoted(name)}. Rename one."
            )
        if not found:
            raise ValueError(self.lacks([name], asked_by))
        return found[0]

    def required(self, names: Sequence[str]) -> list[int]:
        """Where a model's columns are."""
        if missing := [name for name in names if not self.has(name)]:
            raise ValueError(self.lacks(missing, "the model"))
        positions = [self.position(name, "the model") for name in names]
        if twice := [at for at, count in Counter(positions).items() if count > 1]:
            raise ValueError(
                f"The model has several columns with names like {quoted(self.names[twice[0]])}, "
                f"and {self.name} has only one. Add the others."
            )
        return positions

    def positions(self, names: Iterable[str], asked_by: str) -> set[int]:
        """The columns that a repeated option names, also as "a,b" and with a name used twice."""
        found = set()
        for given in names:
            for name in self.split(given):
                twins = [at for at, own in enumerate(self.names) if own == tidy(name)]
                found.update(twins or [self.position(name, asked_by)])
        return found

    def split(self, names: str) -> list[str]:
        """The names in "a,b", unless that is itself the name of a column."""
        return [names] if self.has(names) else names.split(",")

    def among(self, names: Iterable[str]) -> list[str]:
        """Those of an option's names that this table has."""
        return [name for given in names for name in self.split(given) if self.has(name)]

    def usable(self, left_out: Collection[int]) -> list[int]:
        """The other columns. One without a name is a saved index or a margin, not a feature."""
        others = [at for at in range(len(self.names)) if at not in left_out]
        nameless = [
            at
            for at in others
            if re.fullmatch(r"(Unnamed: \d+|__index_level_\d+__)?", self.names[at])
        ]
        for at in nameless:
            say(f"Column {at + 1} of {self.name} has no name, so the model does not use it.")
        return [self.position(self.names[at], "") for at in others if at not in nameless]

    def lacks(self, names: Sequence[str], asked_by: str) -> str:
        """The message for columns that are not there."""
        close = difflib.get_close_matches(name_key(names[0]), self._by_key, n=1, cutoff=0.75)
        guess = f" Did you mean {quoted(self.names[self._by_key[close[0]][0]])}?" if close else ""
        advice = " If it has more, set --delimiter." if len(self.names) == 1 else ""
        return (
            f"{self.name} has no column {listing(names)} (for {asked_by}).{guess} "
            f"Its columns: {listing(self.names)}.{advice}"
        )

    def place(self, chunk: Chunk, row: int, at: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.name}, {self.unit} {chunk.lines[row]}, column {quoted(self.names[at])}"


def check_width(source: InputFile, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{source.name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Keep only "
            "the columns that matter."
        )


def rows_per_chunk(columns: int) -> int:
    return min(max(CHUNK_CELLS // max(columns, 1), 64), CHUNK_ROWS)


@functools.lru_cache(maxsize=2**12)
def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return tidy(name.replace("_", " ")).casefold()


def as_texts(cells: Cells) -> Sequence[str]:
    """Cells as they would stand in a text file."""
    kinds = set(map(type, cells))
    return cells if kinds <= {str} else list(map(str if kinds == {int} else as_text, cells))


def as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)
