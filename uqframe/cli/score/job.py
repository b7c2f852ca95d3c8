"""One run of `uqframe score`: get a model, then stream the rows through it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from uqframe.cli.libraries import prints_to_stderr
from uqframe.cli.models import table_model, table_registry
from uqframe.cli.reading import open_table
from uqframe.cli.reading.features import FeatureReader
from uqframe.cli.reading.labelled import read_labelled
from uqframe.cli.reading.table import Table
from uqframe.cli.score.model_columns import columns_of
from uqframe.cli.score.model_files import load_model
from uqframe.cli.score.request import Request
from uqframe.cli.score.scorer import Recipe, Scorer
from uqframe.cli.terminal import counted, plain, progress, say
from uqframe.cli.writing.formats import format_for
from uqframe.cli.writing.scored import Format, Scored, header_with
from uqframe.cli.writing.whole import whole_file

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2**22


@dataclass(frozen=True)
class _Setup:
    """A fitted model, and the way from the cells of DATA to the rows that it takes."""

    model: Any
    scorer: Scorer
    reader: FeatureReader
    rows: Callable[[pd.DataFrame], Any]
    training_rows: Any


def run(request: Request) -> None:
    output_format = format_for(request.out)
    # The output is opened first, so that a bad place for it is found before a long training.
    with whole_file(request.out, request.inputs) as file, ExitStack() as stack:
        stack.enter_context(prints_to_stderr())
        registry = table_registry()
        recipe = Recipe(request, registry)
        if request.model_file is None:
            estimator = table_model(registry, request.model, request.seed, request.jobs)
            setup = _trained(request, estimator, recipe, stack)
        else:
            setup = _saved(request, request.model_file, recipe, stack)
        if request.novelty:
            recipe.add_novelty(setup.scorer, setup.training_rows)
        if request.review_rate:
            sample = setup.rows(_sample(setup.reader, request.seed))
            recipe.add_review(setup.scorer, setup.model, sample, setup.training_rows)
        rows, for_review = _stream(setup, output_format, file)
    for note in setup.scorer.notes():
        say(f"Note: {plain(note)}")
    review = f", {for_review:,} ({for_review / rows:.1%}) for review" if setup.scorer.gate else ""
    written = f" Wrote {plain(request.out)}" if request.out else ""
    say(f"Scored {counted(rows, 'row')}{review}.{written}")


def _trained(request: Request, estimator: Any, recipe: Recipe, stack: ExitStack) -> _Setup:
    assert request.train is not None
    assert request.target is not None
    train = stack.enter_context(open_table(request.train, request.train_reading, [request.target]))
    data = stack.enter_context(open_table(request.data, request.data_reading, train.names))
    data.borrow_names(train.names, train.names[train.position(request.target, "--target")])
    _check_names(request, [train, data])
    ignore, text = train.among(request.ignore), train.among(request.reading.text)
    examples = read_labelled(train, request.target, ignore, text)
    X, y = examples.X, examples.y
    if missing := [name for name in X if not data.has(name)]:
        raise ValueError(
            f"{data.lacks(missing, 'the model')} To train without a column, name it in --ignore."
        )
    reader = FeatureReader(data, examples.features, may_be_text=True)
    reader.frame(next(data.chunks()))  # most faults show here, before the wait
    with progress(f"Training on {counted(len(X), 'row')}", None):
        model = estimator.fit(X, y)
    return _Setup(model, recipe.scorer(model), reader, lambda frame: frame, X)


def _saved(request: Request, path: Path, recipe: Recipe, stack: ExitStack) -> _Setup:
    model = load_model(path, request.trust_pickle)
    scorer = recipe.scorer(model)
    quantifier = scorer.gate.quantifier_ if scorer.gate else scorer.quantifiers[0][1]
    columns = columns_of(model, quantifier.ensemble.schema)
    may_be_text = len(columns.forms) < len(columns.names)
    expected = columns.names if columns.is_named else request.ignore
    files = [(request.reference, request.train_reading), (request.data, request.data_reading)]
    tables = [stack.enter_context(open_table(one, how, expected)) for one, how in files if one]
    _check_names(request, tables)
    *reference, reader = (
        FeatureReader(table, columns.features(table, request.ignore), may_be_text=may_be_text)
        for table in tables
    )
    training_rows = columns.rows(_sample(reference[0], request.seed)) if reference else None
    return _Setup(model, scorer, reader, columns.rows, training_rows)


def _check_names(request: Request, tables: Sequence[Table]) -> None:
    """A column that an option names need be in only one of the files."""
    for option, names in (("--ignore", request.ignore), ("--text", request.reading.text)):
        for given in names:
            for name in min((table.split(given) for table in tables), key=len):
                if not any(table.has(name) for table in tables):
                    raise ValueError(tables[-1].lacks([name], option))


def _sample(reader: FeatureReader, seed: int) -> pd.DataFrame:
    """All rows of a table or, of a long one, those that draw the smallest random keys."""
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(reader.features))
    random = np.random.default_rng(seed)
    kept: list[pd.DataFrame] = []
    limit = 1.0
    with progress(f"Sampling {reader.table.name}", reader.table.rows) as advance:
        for chunk in reader.table.chunks():
            keys = random.random(len(chunk.lines))
            if (drawn := keys < limit).any():
                frame = reader.frame(chunk.only(drawn.tolist())).set_axis(keys[drawn])
                kept = [pd.concat([*kept, frame]).sort_index().head(size)]
                limit = kept[0].index[-1] if len(kept[0]) == size else 1.0
            advance(len(keys))
    return kept[0].reset_index(drop=True)


def _stream(setup: _Setup, output_format: Format, file: IO[bytes]) -> tuple[int, int]:
    """Write every row with its results. Returns how many there are, and how many for review."""
    table = setup.reader.table
    rows = for_review = 0
    with progress(f"Scoring {table.name}", table.rows) as advance:
        chunks = _scored(setup)
        first = next(chunks)
        with output_format(file, header_with(table, list(first.results))) as append:
            for scored in chain([first], chunks):
                append(scored)
                rows += len(scored.results)
                for_review += int(scored.results["review"].sum()) if setup.scorer.gate else 0
                advance(len(scored.results))
    return rows, for_review


def _scored(setup: _Setup) -> Iterator[Scored]:
    reader, table = setup.reader, setup.reader.table
    for chunk in table.chunks():
        X = reader.frame(chunk, count=True)
        numbers = reader.plain_numbers(X)
        is_text = table.unit == "line" and (reader.mark() or table.usual_decimal) == "."
        yield Scored(chunk, numbers, is_text, setup.scorer.results(setup.rows(X)))
    reader.report()
