"""`uqframe labels`."""

from typing import Any

import click

from uqframe.cli.options import (
    INPUT_FILE,
    ignore_option,
    jobs_option,
    model_option,
    reader_options,
    refuse,
    seed_option,
    table_out_option,
    target_option,
)


@click.command(short_help="List a file's rows, the most doubtful label first.")
@click.argument("file", type=INPUT_FILE)
@target_option
@model_option
@ignore_option
@seed_option
@jobs_option
@table_out_option
@reader_options
def labels(**arguments: Any) -> None:
    """List the labelled rows of FILE, the most doubtful label first.

    Each row is judged by a model and its second opinion that have not seen it. It gains the label
    that they suggest, the probability that they give its own label, and its line in FILE.

    \b
      uqframe labels past.csv --target churn --ignore id --out doubtful.xlsx
    """
    refuse({"Name the column of labels with --target COLUMN.": arguments["target"] is None})

    from uqframe.cli.libraries import bounded_threads

    with bounded_threads(arguments["jobs"]):
        from uqframe.cli.labels.job import run

        run(**arguments)
