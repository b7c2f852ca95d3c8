"""Tables written as CSV, TSV, gzip, Parquet or xlsx: whole, and with no cell that would run."""

from uqframe.cli.writing.delimited import write_csv
from uqframe.cli.writing.whole import check_output, whole_file

__all__ = ["check_output", "whole_file", "write_csv"]
