"""The result of `compare`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pandas as pd

from uqframe._math.arrays import Array
from uqframe.evaluation._study import Study, notes_of
from uqframe.evaluation._verdict import verdict
from uqframe.storage import Versioned


class Comparison(Versioned):
    """Models by measures, on one or more data sets. Made by `compare`, and joined by `concat`.

    Every figure in its frames is a share between 0 and 1, or a difference of two.
    """

    def __init__(self, studies: list[Study]) -> None:
        self._studies = studies

    @classmethod
    def concat(cls, comparisons: Iterable[Comparison]) -> Self:
        """Join comparisons on different data sets into one table and one report."""
        given = list(comparisons)
        if not given or not all(isinstance(one, Comparison) for one in given):
            raise TypeError("concat takes a list of one or more results of compare.")
        studies = [study for one in given for study in one._studies]  # noqa: SLF001
        name, count = Counter(study.dataset for study in studies).most_common(1)[0]
        if count > 1:
            raise ValueError(
                f"{count} data sets are named {name!r}. Give each its own name with "
                "compare(..., dataset=NAME)."
            )
        return cls(studies)

    @property
    def table(self) -> pd.DataFrame:
        """One row per `dataset`, `model` and `measure`.

        `accuracy` is on all held-out rows, `area` is under the rejection curve and `area_se` is its
        standard error. `kind` is the measure's part in a decomposition, and `accuracy_kept` the
        accuracy at the review rate. `difference` is the area less that of plain confidence on the
        same rows; `difference_low` and `difference_high` are 95% intervals that hold for all of a
        data set's rows at once.
        """
        return self._joined("table")

    @property
    def curves(self) -> pd.DataFrame:
        """The plotted curves: `accuracy` and `accuracy_se` at each `rejection` up to 0.95."""
        return self._joined("curves")

    @property
    def by_class(self) -> pd.DataFrame:
        """What rejection at the review rate does to each true `class`.

        `share` is the class's share of the rows, `recall` the share of it that is predicted
        rightly, `coverage` the share of it that is kept, and `recall_kept` the recall among those
        (NaN if none is kept).
        """
        return self._joined("by_class")

    @property
    def agreement(self) -> pd.DataFrame:
        """`overlap`: the share of the rows that `model` rejects which `other` rejects too."""
        return self._joined("agreement")

    @property
    def notes(self) -> list[str]:
        """What is estimated or heuristic, and what else a reader should know."""
        return notes_of(self._studies)

    @property
    def verdict(self) -> str:
        """Which measure to use, or that none beats plain confidence, in plain words."""
        return verdict(self._studies)

    def plot(self, dataset: str | None = None, *, ax: Any = None) -> Array:
        """Draw rejection curves in epistemic, aleatoric and total panels, one row per model.

        Parameters
        ----------
        dataset : str, optional
            The data set to draw; by default all, one below the other.
        ax : array of Axes, optional
            Three for each row of panels. By default they are made in a new figure.

        Returns
        -------
        array of Axes, of shape (rows, 3)
        """
        from uqframe.evaluation._plots import draw_studies

        studies = [study for study in self._studies if dataset in {None, study.dataset}]
        if not studies:
            names = [study.dataset for study in self._studies]
            raise ValueError(f"No data set is named {dataset!r}. Choose one of {names}.")
        return draw_studies(studies, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report, as one self-contained page. It is also written to `path`, if given."""
        from uqframe.evaluation._report import render

        page = render(self._studies)
        if path is not None:
            Path(path).write_bytes(page.encode())
        return page

    def __repr__(self) -> str:
        table = self.table.iloc[:, :6].to_string(index=False, float_format="%.4f", max_rows=60)
        return f"{table}\n\n{self.verdict}"

    def _joined(self, frame: str) -> pd.DataFrame:
        frames = [getattr(study, frame) for study in self._studies]
        return pd.concat([f for f in frames if len(f)] or frames, ignore_index=True).copy()
