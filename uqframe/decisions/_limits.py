"""Where to stop deciding automatically, in a ranking of rows from most to least certain.

A row's key is (uncertainty, the model's doubt, hash), compared in that order. A limit is a key
too: rows above it go to review.
"""

import itertools
import math

import numpy as np
from scipy.stats import binom

from uqframe._math.arrays import Array

_MOST_STARTS = 8
_START_RATIO = 2


def above(keys: Array, limits: Array) -> Array:
    """Whether each key comes after its limit; both have the shape (rows, 3)."""
    rows = np.arange(len(keys))
    deciding = (keys != limits).argmax(axis=1)
    return np.asarray(keys[rows, deciding] > limits[rows, deciding])


def limit_for_count(keys: Array, count: float) -> Array:
    """The limit that keeps as nearly `count` of these rows as identical rows allow."""
    ranked = keys[ranking(keys)]
    possible = _possible_counts(ranked)
    return _limit_after(ranked, int(possible[abs(possible - count).argmin()]))


def limit_for_error(keys: Array, wrong: Array, target: float, risk: float) -> Array:
    """The most generous limit under which the true error is at most `target`.

    The chance that it is not, over draws of the rows, is at most `risk`. The rows must come in
    random order, since that settles the ranks of identical ones.
    """
    order = ranking(keys)
    ranked = keys[order]
    possible = _possible_counts(ranked)
    safe = _safe_counts(wrong[order], target, risk)
    return _limit_after(ranked, int(possible[safe[possible]].max(initial=0)))


def fewest_rows(target: float, risk: float) -> int:
    """With fewer rows no limit can pass, even if all are predicted rightly."""
    return math.ceil(math.log(risk) / math.log1p(-target)) + 1


def _safe_counts(wrong: Array, target: float, risk: float) -> Array:
    """For k from 0 to n, whether the test vouches for a limit just after the k-th row.

    Each k has an exact binomial test of "the error below this limit exceeds the target". Tests
    run in sequence, from a start towards larger k, until one fails. That costs no risk beyond one
    test's, because a wrong result must pass the first limit that is too generous. The sequence
    starts afresh at a few ranks that depend on n alone and share the risk, so a few early errors
    do not end the search. A sequence that reaches the next start hands its share on.

    A start k stands for the limit just before row k + 1, under which the first k rows are an
    independent sample. So k itself is tested, but only later counts are vouched for.
    """
    rows = len(wrong)
    p_values = binom.cdf(np.cumsum(np.append(0, wrong)), np.arange(rows + 1), target)
    starts = _starts(rows, target, risk)
    safe = np.zeros(rows + 1, bool)
    level = 0.0
    for start, stop in itertools.pairwise([*starts, rows]):
        level += risk / len(starts)
        passed = np.logical_and.accumulate(p_values[start : stop + 1] <= level)
        safe[start + 1 : stop + 1] = passed[1:]
        if not passed[-1]:
            level = 0.0
    return safe


def _starts(rows: int, target: float, risk: float) -> list[int]:
    """Ranks in geometric steps, from the first that could pass up to the last but one."""
    for count in range(_MOST_STARTS, 0, -1):
        first = fewest_rows(target, risk / count) - 1
        if first * _START_RATIO ** (count - 1) < rows:
            return sorted({round(rank) for rank in np.geomspace(first, rows - 1, count).tolist()})
    return []


def ranking(keys: Array) -> Array:
    """The positions of the rows, from the most certain to the least."""
    return np.asarray(np.lexsort(keys.T[::-1]))


def _possible_counts(ranked: Array) -> Array:
    """The numbers of rows that a limit can keep: none parts two equal keys."""
    steps = np.flatnonzero((ranked[1:] != ranked[:-1]).any(axis=1)) + 1
    return np.concatenate([[0], steps, [len(ranked)]])


def _limit_after(ranked: Array, count: int) -> Array:
    """Halfway between two rows, so that rounding in a model cannot move either across it."""
    if count in (0, len(ranked)):
        return np.full(3, np.inf if count else -np.inf)
    last, following = ranked[count - 1], ranked[count]
    part = int((last != following).argmax())
    middle = last[part] / 2 + following[part] / 2
    limit = np.full(3, np.inf)
    limit[:part] = last[:part]
    limit[part] = middle if last[part] < middle < following[part] else last[part]
    return limit
