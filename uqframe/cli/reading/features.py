"""From cells to the frame that a model takes: numbers, categories and gaps."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from uqframe._arrays import Array
from uqframe.cli.options import ReadOptions
from uqframe.cli.reading.numbers import evident_mark, is_number, parse, parse_plain
from uqframe.cli.reading.table import GAPS, Cells, Chunk, Table, as_texts, tidy
from uqframe.cli.terminal import quoted

_NUMBER_GAPS = GAPS | {"None", "none", "-", "–", "—", "."}  # as text, these could be categories
_TRUTHS = {"true": 1.0, "false": 0.0}
_LARGEST = float(np.finfo(np.float32).max)  # trees compare in single precision
_FEW = 20


@dataclass(frozen=True)
class Feature:
    """A column that a model uses."""

    name: str  # the model's name for it
    position: int  # in the table
    is_numeric: bool


class Survey:
    """Decides from all of a column's cells whether it holds numbers or categories."""

    def __init__(self, options: ReadOptions) -> None:
        self._gaps = _NUMBER_GAPS.union(options.missing)
        self._cells: Counter[str] = Counter()
        self._distinct: dict[str, set[Any]] = {"number": set(), "truth": set(), "word": set()}

    def add(self, cells: Cells) -> None:
        texts = [text for text in map(str.strip, as_texts(cells)) if text not in self._gaps]
        if parse_plain(texts, ".") is not None or parse_plain(texts, ",") is not None:
            self._cells["number"] += len(texts)
            if len(self._distinct["number"]) <= _FEW:
                self._distinct["number"].update(texts)
            return
        for text, count in Counter(texts).items():
            kind = "truth" if text.lower() in _TRUTHS else "number" if is_number(text) else "word"
            self._cells[kind] += count
            if len(self._distinct[kind]) <= _FEW:
                self._distinct[kind].add(text)

    @property
    def filled(self) -> int:
        return self._cells.total()

    @property
    def is_numeric(self) -> bool:
        """Also if words are strays among numbers, to be reported rather than made categories."""
        words = self._cells["word"]
        if self._cells["number"] <= words:
            return words == 0
        is_rare = words <= max(2, self.filled / 100)
        return is_rare or (len(self._distinct["word"]) <= 5 < _FEW < len(self._distinct["number"]))


class FeatureReader:
    """Reads the same columns of chunk after chunk, each in one type and with one decimal mark."""

    def __init__(self, table: Table, features: Sequence[Feature], *, may_be_text: bool) -> None:
        self._table, self._features, self._may_be_text = table, features, may_be_text
        self._gaps = _NUMBER_GAPS.union(table.options.missing)
        self._marks: dict[int, str] = {}  # by position, from the first chunk that shows it

    def frame(self, chunk: Chunk) -> pd.DataFrame:
        if self._table.options.decimal is None:
            self._learn_marks(chunk)
        read = {True: self._numbers, False: self._categories}
        return pd.DataFrame({f.name: read[f.is_numeric](chunk, f.position) for f in self._features})

    def mark(self, at: int) -> str | None:
        """A column's decimal mark: as set, as its cells show, or as the other columns agree."""
        agreed = set(self._marks.values())
        fallback = agreed.pop() if len(agreed) == 1 else None
        return self._table.options.decimal or self._marks.get(at) or fallback

    def _learn_marks(self, chunk: Chunk) -> None:
        for feature in self._features:
            if feature.is_numeric and feature.position not in self._marks:
                cells = set(chunk.columns[feature.position])
                if mark := evident_mark(sorted(c for c in cells if isinstance(c, str))):
                    self._marks[feature.position] = mark

    def _categories(self, chunk: Chunk, at: int) -> pd.Series:
        gaps = GAPS.union(self._table.options.missing)
        texts = as_texts(chunk.columns[at])
        categories = {text: _category(tidy(text), gaps) for text in set(texts)}
        return pd.Series([categories[text] for text in texts], dtype=object)

    def _numbers(self, chunk: Chunk, at: int) -> Array:
        cells, mark = chunk.columns[at], self.mark(at)
        values = self._quickly(cells, mark)
        if values is None:
            values = self._one_by_one(chunk, at, mark)
        if len(huge := np.flatnonzero(np.abs(values) > _LARGEST)):
            raise ValueError(
                f"{self._table.place(chunk, huge[0], at)}: {quoted(cells[huge[0]])} is infinite "
                "or too large for a model. Correct it, or name it in --missing to make it a gap."
            )
        return values

    def _quickly(self, cells: Cells, mark: str | None) -> Array | None:
        kinds = set(map(type, cells))
        if kinds <= {int, float, np.float32, bool, type(None)}:
            return None if self._table.options.missing else np.array(cells, dtype=float)
        if kinds != {str}:
            return None
        texts = cells
        if self._table.options.missing or not self._gaps.isdisjoint(cells):
            texts = ["nan" if cell.strip() in self._gaps else cell for cell in cells]
        if mark is None and self._table.usual_decimal is None and "." in "".join(texts):
            return None
        return parse_plain(texts, mark or ".")

    def _one_by_one(self, chunk: Chunk, at: int, mark: str | None) -> Array:
        cells = chunk.columns[at]
        texts = [tidy(text) for text in as_texts(cells)]
        is_logical = all(text.lower() in _TRUTHS for text in set(texts) - self._gaps - {"0", "1"})
        values = np.empty(len(cells))
        known: dict[str, float] = dict.fromkeys(self._gaps, math.nan)
        for row, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            if isinstance(cell, Number) and text not in self._gaps:
                values[row] = cell
                continue
            if text not in known:
                value = _TRUTHS.get(text.lower()) if is_logical else None
                value = self._parse(text, mark) if value is None else value
                if value is None:
                    raise ValueError(
                        f"{self._table.place(chunk, row, at)}: {self._why(text, mark)}"
                    )
                known[text] = value
            values[row] = known[text]
        return values

    def _parse(self, text: str, mark: str | None) -> float | None:
        if mark is None and "," not in text:
            mark = self._table.usual_decimal
        readings = {parse(text, one) for one in mark or ".,"} - {None}
        return readings.pop() if len(readings) == 1 else None

    def _why(self, text: str, mark: str | None) -> str:
        if is_number(text) and mark is None:
            return (
                f"{quoted(text)} is ambiguous: it could be {parse(text, '.'):g} or "
                f"{parse(text, ','):g}. Name the decimal mark with --decimal . or --decimal ,"
            )
        if is_number(text):
            return (
                f"{quoted(text)} is not a number with the decimal mark {mark!r}, which the rest "
                "is read with. Write all numbers alike, or set --decimal."
            )
        as_categories = ", or name the column in --text if it holds categories"
        return (
            f"{quoted(text)} is not a number, in a column of numbers. Correct it, or name it in "
            f"--missing if it marks a gap{as_categories if self._may_be_text else ''}."
        )


def _category(text: str, gaps: frozenset[str]) -> str | float:
    return math.nan if text in gaps else text
