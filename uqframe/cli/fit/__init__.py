"""`uqframe fit`."""

from pathlib import Path
from typing import Any

import click

from uqframe.cli.fit.request import FitRequest
from uqframe.cli.options import (
    INPUT_FILE,
    SHARE,
    Amount,
    ignore_option,
    jobs_option,
    max_error_option,
    model_option,
    reader_options,
    seed_option,
    target_option,
)

_OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@click.command(short_help="Train a model once, to score files with every day.")
@click.argument("file", type=INPUT_FILE)
@target_option
@click.option("--out", type=_OUTPUT_FILE, required=True, help="Where to save the model.")
@click.option("--report", type=_OUTPUT_FILE, help="Also write the results as an HTML page.")
@click.option("--regression", is_flag=True, help="The target is a number, not a class.")
@model_option
@ignore_option
@click.option(
    "--review-rate",
    type=SHARE,
    metavar="SHARE",
    help="Send about this share of rows like these to review, such as 0.1.",
)
@max_error_option
@click.option(
    "--review-cost",
    type=Amount(0),
    metavar="AMOUNT",
    help="Send a row to review if deciding it is expected to cost more than this.",
)
@click.option(
    "--cost",
    "costs",
    type=(str, str, Amount(0)),
    metavar="TRUE DECIDED AMOUNT",
    multiple=True,
    help="What one kind of mistake costs. Repeats; any other costs 1.",
)
@click.option("--novelty", is_flag=True, help="Also send rows unlike the training rows to review.")
@seed_option
@jobs_option
@reader_options
def fit(**arguments: Any) -> None:
    """Train a model and its second opinion on the labelled rows of FILE, and save them.

    Prints how well the model does on rows that it has not seen, and what review would gain. With
    --review-rate, --max-error or --review-cost, the saved model also marks rows for review.

    \b
      uqframe fit past.csv --target churn --max-error 0.05 --out model.joblib
      uqframe score new.csv --model-file model.joblib --trust-pickle --out scored.xlsx
    """
    request = FitRequest(**arguments)

    from uqframe.cli.libraries import bounded_threads

    with bounded_threads(request.jobs):
        from uqframe.cli.fit.job import run

        run(request)
