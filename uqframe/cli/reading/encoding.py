"""One pass over a text file's bytes, which settles its encoding before any row is used."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase

from uqframe.cli.reading.table import MOST_CELL_CHARACTERS, InputFile
from uqframe.cli.terminal import say

MOST_LINE_CHARACTERS = 10_000_000

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's mark, which it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class _Undecodable(ValueError):
    def __init__(self, message: str, accents: int) -> None:
        super().__init__(message)
        self.accents = accents  # how many characters beyond ASCII did decode before the fault


def open_bytes(source: InputFile) -> BufferedIOBase:
    """The file's bytes, unpacked if it is gzip."""
    with source.path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(source.path) if zipped else source.path.open("rb")


def examine(source: InputFile) -> tuple[str, int]:
    """The file's encoding, and how many lines it has."""
    start = next(_blocks(source), b"")
    encoding = _marked(start) or source.options.encoding or _unmarked_utf16(start)
    try:
        return encoding or "utf-8", _count_lines(source, encoding or "utf-8")
    except _Undecodable as error:
        if encoding or error.accents:
            raise
    lines = _count_lines(source, "cp1252")
    say(f"{source.name} is not UTF-8, so it is read as Windows-1252. If not, set --encoding.")
    return "cp1252", lines


def _marked(start: bytes) -> str | None:
    return next((name for mark, name in _MARKS if start.startswith(mark)), None)


def _unmarked_utf16(start: bytes) -> str | None:
    """Digits and delimiters in UTF-16 put a zero in every other byte."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) <= max(len(start) / 8, 10 * min(even, odd)):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _blocks(source: InputFile) -> Iterator[bytes]:
    try:
        with open_bytes(source) as file:
            while block := file.read(2**20):
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(
            f"{source.name} is a damaged or unfinished gzip file ({error}). Get a new copy."
        ) from error


def _texts(source: InputFile, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for block in _blocks(source):
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(encoding, errors="ignore")
        raise


def _count_lines(source: InputFile, encoding: str) -> int:
    feeds = returns = accents = unbroken = 0
    try:
        for text in _texts(source, encoding):
            if "\0" in text:
                line = feeds + text.partition("\0")[0].count("\n") + 1
                raise ValueError(
                    f"{source.name} is not a text file, or is a damaged one: line {line} holds a "
                    "NUL byte. uqframe reads CSV, TSV, gzip, Parquet and xlsx."
                )
            feeds += text.count("\n")
            returns += text.count("\r")
            accents += 0 if text.isascii() else len(text) - len(text.encode("ascii", "ignore"))
            last_end = max(text.rfind("\n"), text.rfind("\r"))
            unbroken = len(text) - last_end - 1 + (unbroken if last_end < 0 else 0)
            if unbroken > MOST_LINE_CHARACTERS:
                raise ValueError(
                    f"{source.name}, line {max(feeds, returns) + 1}: too long. The limit is "
                    f"{MOST_LINE_CHARACTERS:,} characters in a line and {MOST_CELL_CHARACTERS:,} "
                    "in a cell."
                )
    except UnicodeError as error:
        raise _Undecodable(
            f"{source.name}, line {max(feeds, returns) + 1}: this is not "
            f"{encoding.removesuffix('-sig')} text. Save the file as UTF-8, "
            "or name its encoding with --encoding.",
            accents,
        ) from error
    return max(feeds, returns) + bool(unbroken)
