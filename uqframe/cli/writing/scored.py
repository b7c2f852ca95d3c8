"""What every output format is given."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

import pandas as pd

from uqframe._math.arrays import Array
from uqframe.cli.reading.cells import Cells, tidy
from uqframe.cli.reading.table import Chunk, Table
from uqframe.cli.terminal import quoted, say

CODE = re.compile(r"\s*(0[0-9]+|[0-9]{16,})\s*")  # digits that a number would not keep


@dataclass(frozen=True)
class Scored:
    """A chunk of the input with its results."""

    chunk: Chunk
    numbers: dict[int, Array]  # the columns that the model read as numbers, by position
    has_decimal_point: bool  # the input is text, in which 1.234 is a little over one
    results: pd.DataFrame

    def result_cells(self) -> list[Cells]:
        """With None where a model gave no answer."""
        return [
            (
                column.astype(object).where(column.notna(), None) if column.hasnans else column
            ).tolist()
            for _, column in self.results.items()
        ]


Append = Callable[[Scored], None]
Format = Callable[[IO[bytes], Sequence[str]], AbstractContextManager[Append]]
"""Takes the open file and the header, and yields the function that appends rows."""


def header_with(table: Table, results: Sequence[str]) -> list[str]:
    """Results always have the same names, so an input column that has one of them gives way."""
    taken = {*table.names, *results}
    header = []
    for written in table.header:
        name = tidy(written)
        if name not in results:
            header.append(written)
            continue
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        header.append(name)
        say(f"{quoted(written)} is the name of a result, so that column is now {quoted(name)}.")
    return [*header, *results]
