"""The scored rows, in the format that the name of the output asks for."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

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
                results = (_texts(column) for _, column in scored.results.items())
                write([*scored.chunk.columns, *results])

            yield append

    return opened


def _texts(column: pd.Series) -> list[str]:
    """As `str` gives them, and empty for no answer. Arrow writes floats five times as fast."""
    if column.dtype != np.float64:
        return list(map(str, column.astype(object).where(column.notna(), "").tolist()))
    values = column.to_numpy()
    texts = pa.array(values).cast(pa.string()).to_numpy(zero_copy_only=False)
    # It spells whole, tiny and huge numbers in another way.
    odd = ~((np.abs(values) >= 1e-4) & (np.abs(values) < 1e9)) | (values == np.rint(values))
    texts[odd] = ["" if value != value else str(value) for value in values[odd].tolist()]
    return list(texts)
