"""Scored rows as Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from uqframe.cli.reading.cells import as_texts
from uqframe.cli.writing.scored import CODE, Append, Scored


@contextmanager
def parquet(file: IO[bytes], header: Sequence[str]) -> Iterator[Append]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = _told_apart(header)
    writer: Any = None
    numeric: set[int] = set()  # settled by the first chunk, so that a column keeps one type

    def append(scored: Scored) -> None:
        nonlocal writer
        chunk = scored.chunk
        if writer is None:
            cells = {at: as_texts(chunk.columns[at]) for at in scored.numbers}
            numeric.update(at for at in cells if not any(map(CODE.fullmatch, cells[at])))
        metadata = None
        if chunk.arrow is None:
            inputs = [
                pa.array(scored.numbers[at], from_pandas=True)
                if at in numeric
                else pa.array([text or None for text in as_texts(cells)], pa.string())
                for at, cells in enumerate(chunk.columns)
            ]
        else:
            inputs = chunk.arrow.columns
            if chunk.arrow.schema.names == names[: len(inputs)]:
                metadata = chunk.arrow.schema.metadata  # pandas' index and types, by column name
        results = [
            pa.array(column)
            if column.dtype.kind in "biuf"
            else pa.array(as_texts(cells), pa.string())
            for (_, column), cells in zip(
                scored.results.items(), scored.result_cells(), strict=True
            )
        ]
        table = pa.Table.from_arrays([*inputs, *results], names, metadata=metadata)
        writer = writer or pq.ParquetWriter(file, table.schema)
        writer.write_table(table)

    try:
        yield append
    except BaseException:
        with suppress(Exception):  # left open, it would complain when it is collected
            writer.close()
        raise
    writer.close()


def _told_apart(header: Sequence[str]) -> list[str]:
    """Parquet's readers need every column to have a name of its own."""
    names: dict[str, None] = {}
    for name in header:
        while name in names:
            name += "_"
        names[name] = None
    return list(names)
