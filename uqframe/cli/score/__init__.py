"""`uqframe score`."""

from pathlib import Path
from typing import Any

import click

from uqframe.cli.options import (
    INPUT_FILE,
    SHARE,
    delta_option,
    ignore_option,
    jobs_option,
    max_error_option,
    model_option,
    reader_options,
    reader_options_for,
    seed_option,
    table_out_option,
    target_option,
)
from uqframe.cli.score.request import ScoreRequest


@click.command(
    short_help="Add a prediction and its uncertainty to every row of a file.",
    epilog="The options from --missing on hold for all files. To set one for a single file, put "
    "data- or train- before its name, as in --train-sheet past --data-sheet new.",
)
@click.argument("data", type=INPUT_FILE)
@click.option("--train", type=INPUT_FILE, help="Labelled rows to train a model on.")
@target_option
@model_option
@click.option(
    "--second-opinion",
    is_flag=True,
    help="Test the model on rows that it has not seen, for an error probability to trust.",
)
@click.option(
    "--model-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A model that `uqframe fit`, XGBoost, LightGBM or CatBoost saved.",
)
@click.option(
    "--trust-pickle",
    is_flag=True,
    help="Let --model-file be a pickle or joblib file. Loading one runs the code in it.",
)
@ignore_option
@click.option(
    "--measure",
    "measures",
    metavar="NAME",
    multiple=True,
    help="A measure, or a decomposition into total, aleatoric and epistemic. Repeats.  "
    "[default: bayes, or levi with --delta]",
)
@click.option(
    "--agent",
    metavar="NAME",
    help="What turns the model's members into the belief that the measures read.",
)
@delta_option
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option(
    "--coverage",
    type=SHARE,
    metavar="SHARE",
    help="Add sets of classes, or set intervals, that hold the truth this often.  "
    "[default for numbers: 0.9]",
)
@click.option(
    "--review-rate",
    type=SHARE,
    metavar="SHARE",
    help="Mark about this share of the rows for review, such as 0.1, and say why.",
)
@max_error_option
@click.option("--novelty", is_flag=True, help="Say how unlike the training rows each row is.")
@click.option("--reference", type=INPUT_FILE, help="The training rows of a saved model.")
@seed_option
@jobs_option
@table_out_option
@reader_options
@reader_options_for("train")
@reader_options_for("data")
def score(**arguments: Any) -> None:
    """Add a prediction and its uncertainty to every row of DATA.

    DATA is a CSV, TSV, gzip, Parquet or xlsx file, or - for standard input. Its columns are
    matched to the model's by name, and come out as they went in.

    \b
      uqframe score new.csv --model-file model.joblib --trust-pickle --out scored.xlsx
      uqframe score new.csv --train past.csv --target churn --out scored.xlsx
      uqframe score new.csv --model-file model.json --review-rate 0.1 > scored.csv
    """
    request = ScoreRequest(**arguments)

    from uqframe.cli.libraries import bounded_threads, collection_paused

    with bounded_threads(request.jobs):
        with collection_paused():
            from uqframe.cli.score.job import run

        run(request)
