"""What `uqframe compare` prints and writes."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from rich import box
from rich.table import Table

from uqframe.cli.compare.experiment import numbered_apart
from uqframe.cli.terminal import console, counted, plain, say
from uqframe.cli.writing import check_output, whole_file, write_csv
from uqframe.evaluation import Comparison
from uqframe.evaluation._contenders import BASELINE
from uqframe.evaluation._plots import new_axes
from uqframe.evaluation._verdict import averaged, points, standing

_PIPE_WIDTH = 1000  # so that no line of a table is folded in a file


class Destination:
    """The files to write. They are checked before the work starts."""

    def __init__(self, folder: Path, datasets: Sequence[str], inputs: Sequence[Path]) -> None:
        stems = numbered_apart([re.sub(r"[/\\]", "-", name) for name in datasets])
        self._summary = folder / "summary.csv"
        self._report = folder / "report.html"
        self._figures = {
            name: folder / f"{stem}.png" for name, stem in zip(datasets, stems, strict=True)
        }
        for path in (self._summary, self._report, *self._figures.values()):
            check_output(path, inputs)
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, comparison: Comparison) -> None:
        contents = {path: _figure(comparison, name) for name, path in self._figures.items()}
        contents[self._report] = comparison.to_html().encode()
        with ExitStack() as drafts:  # no older file is replaced until all are written
            for path, content in contents.items():
                draft = drafts.enter_context(whole_file(path))
                draft.write(content)
                draft.flush()
            write_csv(comparison.table, self._summary)

    def __str__(self) -> str:
        first, *others = self._figures.values()
        figures = counted(len(self._figures), "figure") if others else first
        return plain(f"{self._summary}, {figures} and the report: {self._report}")


def print_results(comparison: Comparison) -> None:
    screen = console()
    if not screen.is_terminal:
        screen.width = _PIPE_WIDTH
    studies = comparison._studies  # noqa: SLF001
    tables = [(study.dataset, study.table) for study in studies]
    if len(studies) > 1:
        tables.append((f"average over {len(studies)} data sets", averaged(studies)))
    for dataset, table in tables:
        for model, lines in table.groupby("model", sort=False):
            title = f"{model} on {dataset}: accuracy {lines['accuracy'].iloc[0]:.2%}"
            screen.print(plain(title), style="bold")
            screen.print(_table(lines), "")
    screen.print(plain(comparison.verdict), width=min(screen.width, 100))
    for note in comparison.notes:
        say(f"Note: {plain(note)}")


def _table(lines: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in ("measure", "kind"):
        table.add_column(header, overflow="fold")
    for header in ("area", "s.e.", "vs confidence"):
        table.add_column(header, justify="right", overflow="fold")
    table.add_column("", overflow="fold")
    for line in lines.itertuples():
        result = standing(line)
        table.add_row(
            plain(line.measure),
            line.kind,
            f"{line.area:.2%}",
            f"{100 * line.area_se:.2f}",
            "" if result == BASELINE else points(line.difference),
            "" if result == BASELINE else result,
        )
    return table


def _figure(comparison: Comparison, dataset: str) -> bytes:
    figure = Figure()
    comparison.plot(dataset, ax=new_axes(figure, comparison.table["model"].nunique()))
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # one for each letter of a name
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
