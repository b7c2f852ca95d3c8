"""`uqframe score`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from uqframe.cli.options import (
    INPUT_FILE,
    SHARE,
    ReadOptions,
    delta_option,
    ignore_option,
    reader_options,
    seed_option,
    target_option,
)


@dataclass(frozen=True)
class Request:
    """The command's arguments."""

    data: Path
    train: Path | None
    target: str | None
    model: str | None
    model_file: Path | None
    trust_pickle: bool
    reference: Path | None
    ignore: tuple[str, ...]
    measures: tuple[str, ...]
    delta: float | None
    review_rate: float | None
    novelty: bool
    seed: int
    jobs: int
    out: Path | None
    reading: ReadOptions

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.data, self.train, self.model_file, self.reference) if path]

    def contradiction(self) -> str | None:
        """What is wrong with these arguments together, if anything."""
        trains = self.train is not None
        faults = {
            "Give either --train FILE --target COLUMN, to train a model, or --model-file FILE.": (
                trains == (self.model_file is not None)
            ),
            "Name the column of class labels with --target COLUMN.": trains and self.target is None,
            "--trust-pickle and --reference go with --model-file, not --train.": (
                trains and (self.trust_pickle or self.reference)
            ),
            "--target and --model go with --train. To leave out a column, use --ignore.": (
                not trains and (self.target or self.model)
            ),
            "With --model-file, --novelty needs the model's training rows: --reference FILE.": (
                not trains and self.novelty and not self.reference
            ),
            "--reference is used only by --novelty.": self.reference and not self.novelty,
            "Only one file can be standard input.": self.inputs.count(Path("-")) > 1,
            "--jobs takes at least 1, or -1 for every core.": self.jobs == 0,
        }
        return next((message for message, is_so in faults.items() if is_so), None)


@click.command(short_help="Add a prediction and its uncertainty to every row of a file.")
@click.argument("data", type=INPUT_FILE)
@click.option("--train", type=INPUT_FILE, help="Labelled rows to train a model on.")
@target_option
@click.option(
    "--model",
    metavar="NAME",
    help="The model to train; `uqframe plugins` lists them.  [default: rf]",
)
@click.option(
    "--model-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use a saved XGBoost, LightGBM or CatBoost model instead of training one.",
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
@delta_option
@click.option(
    "--review-rate",
    type=SHARE,
    metavar="SHARE",
    help="Mark about this share of the rows for review, such as 0.1, and say why.",
)
@click.option("--novelty", is_flag=True, help="Say how unlike the training rows each row is.")
@click.option("--reference", type=INPUT_FILE, help="The training rows of a saved model.")
@seed_option
@click.option(
    "--jobs",
    type=int,
    metavar="N",
    default=1,
    help="Threads for the measures; -1 is one for each core.  [default: 1]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path),
    callback=lambda context, option, path: None if path == Path("-") else path,
    help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file.  [default: CSV on standard output]",
)
@reader_options
def score(**arguments: Any) -> None:
    """Add a prediction and its uncertainty to every row of DATA.

    DATA is a CSV, TSV, gzip, Parquet or xlsx file, or - for standard input. Its columns are
    matched to the model's by name, and come out as they went in.

    \b
      uqframe score new.csv --train past.csv --target churn --out scored.xlsx
      uqframe score new.csv --model-file model.json --review-rate 0.1 > scored.csv
    """
    request = Request(**arguments)
    if fault := request.contradiction():
        raise click.UsageError(fault)

    from uqframe.cli.scoring.job import run

    run(request)
