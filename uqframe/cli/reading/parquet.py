"""Parquet files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from uqframe.cli.failures import import_extra
from uqframe.cli.reading.table import Cells, Chunk, InputFile, Table, rows_per_chunk


def read_parquet(source: InputFile, stack: ExitStack) -> Table:
    parquet = import_extra("pyarrow.parquet", "files", f"Reading the Parquet file {source.name}")
    raw = stack.enter_context(source.path.open("rb"))
    with _damage_reported(source):
        file = parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
    schema = file.schema_arrow

    def chunks() -> Iterator[Chunk]:
        first = 1
        with _damage_reported(source):
            for batch in file.iter_batches(rows_per_chunk(len(schema)), use_threads=False):
                lines = range(first, first + len(batch))
                typed = batch.replace_schema_metadata(schema.metadata)
                yield Chunk([_cells(column) for column in batch.columns], lines, typed)
                first += len(batch)

    return Table(source, schema.names, chunks, file.metadata.num_rows)


def _cells(column: Any) -> Cells:
    if column.type == "float":  # as a Python float, a single-precision 0.1 would print 17 digits
        values = column.to_numpy(zero_copy_only=False)
        return [None if value != value else value for value in values]
    return list(column.to_pylist())


@contextmanager
def _damage_reported(source: InputFile) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{source.name} is a damaged or unfinished Parquet file ({error}). Get a new copy."
        ) from error
