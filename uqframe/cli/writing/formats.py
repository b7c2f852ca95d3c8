"""The scored rows, in the format that the name of the output asks for."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from uqframe.cli.failures import import_optional
from uqframe.cli.writing.delimited import delimited
from uqframe.cli.writing.parquet import parquet
from uqframe.cli.writing.scored import Append, Format, Scored
from uqframe.cli.writing.workbook import workbook


def format_for(path: Path | None) -> Format:
    """Fails at once if the extension is unknown or its library is missing."""
    if path is None:
        return _text(",", on_screen=sys.stdout.isatty())
    name = path.name.lower()
    zipped = name.endswith(".gz")
    extension = Path(name.removesuffix(".gz")).suffix
    if extension in {"", ".csv", ".txt", ".tsv", ".tab"}:
        return _text("\t" if extension in {".tsv", ".tab"} else ",", zipped=zipped)
    if extension in {".parquet", ".pq"} and not zipped:
        return parquet
    if extension == ".xlsx" and not zipped:
        import_optional("openpyxl", f"Writing {path}")
        return workbook
    raise ValueError(
        f"Cannot tell a format from the name {path}. End it in .csv, .tsv, .csv.gz, .tsv.gz, "
        ".parquet or .xlsx."
    )


def _text(delimiter: str, **options: bool) -> Format:
    @contextmanager
    def opened(file: IO[bytes], header: Sequence[str]) -> Iterator[Append]:
        with delimited(file, header, delimiter, **options) as write:

            def append(scored: Scored) -> None:
                results = (
                    ["" if one is None else str(one) for one in cells]
                    for cells in scored.result_cells()
                )
                write([*scored.chunk.columns, *results])

            yield append

    return opened
