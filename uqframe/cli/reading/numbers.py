"""Numbers as people write them, with either decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from uqframe._math.arrays import Array

_SIGNS = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '") | {
    full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF1A)
}
_MONEY = "[$€£¥₹]"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?)(?:{_MONEY} ?(?P<inner>-?))?"
    rf"(?P<digits>[0-9.,][0-9.,' ]{{0,400}}?)(?P<power>[eE][+-]?[0-9]{{1,4}})?"
    rf"(?: ?(?:(?P<percent>%)|{_MONEY}))?(?(open)\)|(?P<after>-?))"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    )
    for mark, other in (".,", ",.")
}
_NOT_PLAIN = {mark: re.compile(rf"[^0-9{mark}eE+\-na ]") for mark in ".,"}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)


def parse(text: str, mark: str) -> float | None:
    """The number in `text` if `mark` is the decimal mark, or None.

    Thousands separators, currency signs and an accountant's brackets are understood, and 5% is
    0.05.
    """
    text = text.strip().translate(_SIGNS)
    found = _DRESSED.fullmatch(text)
    if not found:
        return float(text.replace("∞", "inf")) if _INFINITY.fullmatch(text) else None
    signs = [found[part] for part in ("open", "sign", "inner", "after") if found[part]]
    if len(signs) > 1 or not _DIGITS[mark].fullmatch(found["digits"]):
        return None
    whole, _, fraction = found["digits"].partition(mark)
    if not (fraction or "0").isdecimal():
        return None
    power = int((found["power"] or "e0")[1:]) - (2 if found["percent"] else 0)
    value = float(f"{re.sub('[^0-9]', '', whole)}.{fraction}0e{power}")
    return -value if signs and signs != ["+"] else value


def parse_plain(texts: Sequence[str], mark: str) -> Array | None:
    """The quick way, for a column of nothing but bare numbers and "nan"; otherwise None."""
    if _NOT_PLAIN[mark].search("".join(texts)):
        return None
    if mark == ",":
        texts = "\n".join(texts).replace(",", ".").split("\n")
    try:
        return np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return parse(text, ".") is not None or parse(text, ",") is not None


def evident_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of most numbers that can be read in only one way, if there are any."""
    votes: Counter[str] = Counter()
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if parse(text, mark) is not None]
            if len(marks) == 1:
                votes.update(marks)
                if votes.total() == 25:
                    break
    return votes.most_common(1)[0][0] if votes else None
