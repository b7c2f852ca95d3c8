"""Messages, tables and progress bars in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, those that reorder a line, and the stand-ins for undecodable file names.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PYTHON_ADVICE = re.compile(r"(?<=\.) [A-Z][^.]*(\w=|SecondOpinion)[^.]*\.$")


def plain(value: object) -> str:
    """`value` as one line that cannot steer a terminal: control characters are spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def quoted(value: object) -> str:
    """A cell or a name for a message: in quotes, and cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    """The first few of `values`, `quoted`, and how many more there are."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(number: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float) -> str:
    """Three digits, or all of them before the point."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"


def without_python_advice(note: str) -> str:
    """A note of the library's, less a last sentence about Python's arguments."""
    return _PYTHON_ADVICE.sub("", note)


def say(message: str) -> None:
    """Print a message on standard error."""
    click.echo("\n".join(map(plain, message.split("\n"))), err=True)


def console(*, stderr: bool = False) -> Console:
    """A rich console that reads no markup or emoji codes. Pass users' text through `plain`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Yields the function that advances it."""
    from rich.progress import Progress, TextColumn

    screen = console(stderr=True)
    if not screen.is_terminal:  # older rich ends even a disabled bar with a blank line
        yield lambda steps: None
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=screen,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(plain(description), total=total)
        yield lambda steps: bar.advance(task, steps)
