"""The options that several commands share."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
"""The type of an argument that names a table; ``-`` is standard input."""

SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

target_option = click.option("--target", metavar="COLUMN", help="The column of class labels.")
ignore_option = click.option(
    "--ignore",
    metavar="COLUMN",
    multiple=True,
    help="Keep a column, such as an ID, from the model. Repeats.",
)
delta_option = click.option(
    "--delta",
    type=float,
    metavar="X",
    help="How wide credal sets are, from 1 to inf.  [default: 2]",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    metavar="N",
    default=0,
    show_default=True,
    help="The same seed gives the same results.",
)


@dataclass(frozen=True)
class ReadOptions:
    """What the user has settled about the input files. The reader works out the rest."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()


def reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reader's options to a command, which gets them as ``reading: ReadOptions``."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        fields = {field.name: given.pop(field.name) for field in dataclasses.fields(ReadOptions)}
        command(reading=ReadOptions(**fields), **given)

    return functools.reduce(lambda inner, add: add(inner), reversed(_READER_OPTIONS), gathered)


def _delimiter(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    if given is None:
        return None
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)
    if len(character) != 1 or character in '"\r\n':
        raise click.BadParameter("give one character, such as ';', or the word 'tab' or 'space'.")
    return character


def _encoding(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    try:
        "a".encode(given or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{given!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    return given


_READER_OPTIONS = (
    click.option(
        "--text",
        metavar="COLUMN",
        multiple=True,
        help="Read a column as categories even if it holds numbers. Repeats.",
    ),
    click.option(
        "--missing",
        metavar="TEXT",
        multiple=True,
        help="One more way in which the files mark a gap, in labels too. Repeats.",
    ),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, where a file does not show it, as in 1,234.",
    ),
    click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_delimiter,
        help="What separates cells: a character, 'tab' or 'space'.  [default: detected]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        callback=_encoding,
        help="The text encoding, such as cp1251.  [default: detected]",
    ),
    click.option(
        "--skip-rows",
        type=click.IntRange(min=0),
        metavar="N",
        help="How many lines stand above the header.  [default: detected]",
    ),
    click.option(
        "--sheet",
        metavar="NAME",
        help="The sheet of an xlsx file.  [default: the first with the right columns]",
    ),
)
