"""From cells to the frame that a model takes: numbers, categories and gaps."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd

from uqframe._math.arrays import Array
from uqframe.cli.options import ReadOptions
from uqframe.cli.reading.numbers import evident_mark, is_number, parse, parse_plain
from uqframe.cli.reading.table import GAPS, Cells, Chunk, Table, as_text, as_texts, tidy
from uqframe.cli.terminal import listing, quoted

_NUMBER_GAPS = GAPS | {"None", "none", "-", "–", "—", "."}  # as text, these could be categories
_TRUTHS = {"true": 1.0, "false": 0.0}
_LARGEST = float(np.finfo(np.float32).max)  # trees compare in single precision
_FEW = 20


@dataclass(frozen=True)
class Feature:
    """A column that a model uses, and the form in which it takes it."""

    name: str
    form: Literal["number", "text", "category", "verbatim"]
    categories: tuple[Any, ...] = ()  # those that the model knows, as it spells them
    gap: float | None = math.nan  # encoders tell NaN from None

    @property
    def is_numeric(self) -> bool:
        if self.categories:
            return all(isinstance(one, int | float) for one in self.categories)
        return self.form == "number"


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

    def feature(self, name: str, *, as_text: bool) -> Feature:
        return Feature(name, "number" if self._is_numeric() and not as_text else "text")

    def _is_numeric(self) -> bool:
        """Also if words are strays among numbers, to be reported rather than made categories."""
        words = self._cells["word"]
        if self._cells["number"] <= words:
            return words == 0
        is_rare = words <= max(2, self.filled / 100)
        return is_rare or (len(self._distinct["word"]) <= 5 < _FEW < len(self._distinct["number"]))


class FeatureReader:
    """Reads the same columns of chunk after chunk, each in one type and with one decimal mark."""

    def __init__(self, table: Table, features: Sequence[Feature], *, may_be_text: bool) -> None:
        self.table = table
        positions = table.required([feature.name for feature in features])
        self.features = dict(zip(positions, features, strict=True))
        self._may_be_text = may_be_text
        self._gaps = _NUMBER_GAPS.union(table.options.missing)
        self._marks: dict[int, str] = {}  # by position, from the first chunk that shows it
        self._spellings: dict[int, dict[str, Any]] = {}
        self._warned: set[int] = set()

    def frame(self, chunk: Chunk) -> pd.DataFrame:
        self._learn_marks(chunk)
        return pd.DataFrame({f.name: self._column(chunk, at) for at, f in self.features.items()})

    def mark(self, at: int = -1) -> str | None:
        """A column's decimal mark: as its cells show, as the other columns agree, or as set."""
        agreed = set(self._marks.values())
        fallback = agreed.pop() if len(agreed) == 1 else None
        return self._marks.get(at) or fallback or self.table.options.decimal

    def _learn_marks(self, chunk: Chunk) -> None:
        for at, feature in self.features.items():
            if feature.is_numeric and at not in self._marks:
                cells = dict.fromkeys(chunk.columns[at])
                if mark := evident_mark(cell for cell in cells if isinstance(cell, str)):
                    self._marks[at] = mark

    def _column(self, chunk: Chunk, at: int) -> Any:
        feature = self.features[at]
        if feature.form == "verbatim":
            return pd.Series(as_texts(chunk.columns[at]), dtype=object)
        values = self._numbers(chunk, at) if feature.is_numeric else self._texts(chunk, at)
        if not feature.categories:
            return values
        codes = pd.Index(feature.categories, dtype=object).get_indexer(pd.Index(values, object))
        unseen = np.flatnonzero((codes < 0) & pd.notna(values))
        if len(unseen) and at not in self._warned:
            self._warned.add(at)
            warnings.warn(
                f"{self.table.place(chunk, unseen[0], at)}: the model never saw the category "
                f"{quoted(chunk.columns[at][unseen[0]])}, so trust such rows less. It knows "
                f"{listing(feature.categories)}.",
                stacklevel=1,
            )
        if feature.form == "category":
            return pd.Categorical.from_codes(codes, list(feature.categories))
        return values

    def _texts(self, chunk: Chunk, at: int) -> pd.Series:
        if at not in self._spellings:
            known = {as_text(category): category for category in self.features[at].categories}
            gaps = dict.fromkeys([*GAPS, *self.table.options.missing], self.features[at].gap)
            self._spellings[at] = gaps | {tidy(text): one for text, one in known.items()} | known
        known = self._spellings[at]
        texts = as_texts(chunk.columns[at])
        values = {text: known.get(text, known.get(tidy(text), tidy(text))) for text in set(texts)}
        return pd.Series([values[text] for text in texts], dtype=object)

    def _numbers(self, chunk: Chunk, at: int) -> Array:
        cells, mark = chunk.columns[at], self.mark(at)
        values = self._quickly(cells, mark)
        if values is None:
            values = self._one_by_one(chunk, at, mark)
        if len(huge := np.flatnonzero(np.abs(values) > _LARGEST)):
            raise ValueError(
                f"{self.table.place(chunk, huge[0], at)}: {quoted(cells[huge[0]])} is infinite "
                "or too large for a model. Correct it, or name it in --missing to make it a gap."
            )
        return values

    def _quickly(self, cells: Cells, mark: str | None) -> Array | None:
        kinds = set(map(type, cells))
        if kinds <= {int, float, np.float32, bool, type(None)}:
            return None if self.table.options.missing else np.array(cells, dtype=float)
        if kinds != {str}:
            return None
        texts = cells
        if self.table.options.missing or not self._gaps.isdisjoint(cells):
            texts = ["nan" if cell.strip() in self._gaps else cell for cell in cells]
        if mark is None and self.table.usual_decimal is None and "." in "".join(texts):
            return None
        return parse_plain(texts, mark or ".")

    def _one_by_one(self, chunk: Chunk, at: int, mark: str | None) -> Array:
        cells = chunk.columns[at]
        texts = [tidy(text) for text in as_texts(cells)]
        is_logical = all(text.lower() in _TRUTHS for text in set(texts) - self._gaps - {"0", "1"})
        values = np.empty(len(cells))
        known: dict[str, float] = dict.fromkeys(self._gaps, math.nan)
        for row, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            if isinstance(cell, int | float | np.floating | Decimal) and text not in self._gaps:
                values[row] = float(cell)
                continue
            if text not in known:
                value = _TRUTHS.get(text.lower()) if is_logical else None
                value = self._parse(text, mark) if value is None else value
                if value is None:
                    raise ValueError(f"{self.table.place(chunk, row, at)}: {self._why(text, mark)}")
                known[text] = value
            values[row] = known[text]
        return values

    def _parse(self, text: str, mark: str | None) -> float | None:
        if mark is None and "," not in text:
            mark = self.table.usual_decimal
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
                "of the column has. Write all its numbers alike, or name it in --text."
            )
        as_categories = ", or name the column in --text if it holds categories"
        return (
            f"{quoted(text)} is not a number, in a column of numbers. Correct it, or name it in "
            f"--missing if it marks a gap{as_categories if self._may_be_text else ''}."
        )
