"""What a gate aims at: a share of rows for review, or a limit on the error of the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from uqframe._math.arrays import Array
from uqframe.decisions._limits import above, fewest_rows, limit_for_count, limit_for_error


@dataclass(frozen=True)
class HeldOut:
    """What the model made of the rows that set the threshold, in random order."""

    classes: list[Any]
    keys: Array  # (rows, 3)
    predicted: Array  # positions in `classes`
    wrong: Array
    strange: Array


@dataclass(frozen=True)
class Thresholds:
    limits: Array  # (classes, 3), by predicted class
    notes: list[str]
    warnings: list[str]


def check_share(name: str, value: object, *, zero: bool = False, one: bool = False) -> None:
    """Require a number between 0 and 1, and say which of the two ends is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number between 0 and 1; got {value!r}.")
    share = float(value)
    if not (0 < share < 1 or (zero and share == 0) or (one and share == 1)):
        raise ValueError(
            f"{name} must be {'at least' if zero else 'above'} 0 and "
            f"{'at most' if one else 'below'} 1 (write 5% as 0.05); got {value!r}."
        )


def check_goal(review_rate: Any, max_error: Any, confidence: Any, novelty: Any) -> None:
    if (review_rate is None) == (max_error is None):
        raise ValueError(
            "Give exactly one of review_rate (the share of rows to send to review) and max_error "
            f"(the error allowed among the rest); got {'neither' if max_error is None else 'both'}."
        )
    check_share("confidence", confidence)
    if review_rate is not None:
        check_share("review_rate", review_rate, zero=True, one=True)
    elif isinstance(max_error, Mapping):
        for label, target in max_error.items():
            check_share(f"max_error[{label!r}]", target, one=True)
    else:
        check_share("max_error", max_error)
    if novelty is not None:
        check_share("novelty, the p-value at which a row counts as strange,", novelty)
        if review_rate is not None and novelty > review_rate:
            raise ValueError(
                f"novelty={novelty} alone sends that share of ordinary rows to review, which is "
                f"more than review_rate={review_rate}. Lower the first or raise the second."
            )


def meet_rate(trial: HeldOut, rate: float) -> Thresholds:
    """Strange rows use up the share first, and the least certain of the others fill it."""
    rows = len(trial.keys)
    keys = trial.keys[~trial.strange]
    limit = limit_for_count(keys, (1 - rate) * rows)
    reached = 1 - (~above(keys, np.broadcast_to(limit, keys.shape))).sum() / rows
    note = (
        f"The threshold rests on {rows:,} rows, so the share of new rows that goes to review is "
        f"{reached:.1%}, give or take {math.sqrt(reached * (1 - reached) / rows):.1%} (one "
        "standard error)."
    )
    warnings = []
    rarer = min(rate, 1 - rate)
    if 0 < rarer * (rows + 1) < 1:
        warnings.append(
            f"{rows:,} rows are too few to set review_rate={rate}: it takes at least "
            f"{math.ceil(1 / rarer) - 1:,} for the threshold."
        )
    elif abs(reached - rate) > max(1 / rows, rarer / 5):
        cause = (
            "that many are strange, and strange rows always go"
            if trial.strange.mean() > rate
            else "many rows are identical, and identical rows get the same decision"
        )
        warnings.append(f"{reached:.1%} of rows go to review, not {_percent(rate)}: {cause}.")
    return Thresholds(np.tile(limit, (len(trial.classes), 1)), [note], warnings)


def meet_error(
    trial: HeldOut, max_error: float | Mapping[Any, float], confidence: float
) -> Thresholds:
    """Test each target on the rows that it covers, leaving out the strange ones."""
    groups = _groups(max_error, trial.classes)
    risk = (1 - confidence) / max(len(groups), 1)  # so that all targets hold at once
    limits = np.full((len(trial.classes), 3), np.inf)
    warnings = []
    for which, members, target in groups:
        rows = np.isin(trial.predicted, members) & ~trial.strange
        limit = limit_for_error(trial.keys[rows], trial.wrong[rows], target, risk)
        limits[members] = limit
        if limit[0] == -np.inf:
            warnings.append(
                f"Every row{which} goes to review: no threshold keeps the error below "
                f"{_percent(target)} with {_percent(confidence)} confidence. "
                + _why_not(trial.keys[rows, 0], trial.wrong[rows], target, risk)
            )
    note = (
        f"max_error holds with {_percent(confidence)} confidence for new rows that are drawn like "
        f"the {len(trial.keys):,} that set the threshold. It says nothing once the data shift."
    )
    return Thresholds(limits, [note], warnings)


def _groups(
    max_error: float | Mapping[Any, float], classes: list[Any]
) -> list[tuple[str, list[int], float]]:
    """For each target: words for its rows, the predicted classes that it covers, and its value."""
    if not isinstance(max_error, Mapping):
        return [("", list(range(len(classes))), float(max_error))]
    if set(max_error) != set(classes):
        raise ValueError(
            f"max_error must have one target for each of the classes {classes}; got targets for "
            f"{list(max_error)}. Give a class the target 1 to leave its error free."
        )
    return [
        (f" predicted as {label!r}", [position], float(max_error[label]))
        for position, label in enumerate(classes)
        if max_error[label] < 1
    ]


def _why_not(uncertainty: Array, wrong: Array, target: float, risk: float) -> str:
    needed = fewest_rows(target, risk)
    if len(wrong) < needed:
        return (
            f"There are too few rows to test on: {len(wrong):,}, where even a faultless model "
            f"needs {needed:,}. Give more rows, raise max_error or lower confidence."
        )
    surest = wrong[np.argsort(uncertainty, kind="stable")[: max(needed, len(wrong) // 4)]]
    advice = (
        ", which is not far enough below the target to be that sure. Give more rows"
        if surest.mean() < target
        else ". Improve the model"
    )
    return (
        f"Of the {len(wrong):,} rows tested, the {len(surest):,} most certain hold "
        f"{surest.sum():,} errors ({surest.mean():.1%}){advice}, or raise max_error."
    )


def _percent(share: float) -> str:
    return f"{100 * float(share):g}%"
