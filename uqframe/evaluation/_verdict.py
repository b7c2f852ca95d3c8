"""Which measure to use, in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from uqframe.evaluation._contenders import BASELINE, CONFIDENCE, RANDOM
from uqframe.evaluation._statistics import LEVEL
from uqframe.evaluation._study import Study, with_intervals

_ROUNDING = 1e-12
_LITTLE_FREEDOM = 9
_TOO_FEW = "So few splits or rows can show only a large difference; try more."
_NOTABLE_FALL = 0.02  # of a class's recall


def standing(row: Any) -> str:
    """How a line of the table stands against plain confidence."""
    if row.measure == CONFIDENCE:
        return BASELINE
    if row.difference_low > _ROUNDING:
        return "better"
    return "worse" if row.difference_high < -_ROUNDING else "unclear"


def is_harmed(by_class: pd.DataFrame) -> pd.Series:
    """Whether a class's recall is notably lower among the rows kept, or none of it is kept."""
    return ~(by_class["recall_kept"] > by_class["recall"] - _NOTABLE_FALL)


def points(share: float, digits: int = 2) -> str:
    """A difference in percentage points, with its sign."""
    text = f"{100 * share:+.{digits}f}"
    return text if float(text) else text[1:]


def interval(row: Any) -> str:
    """A line's interval, with one more digit if an end is close to zero."""
    digits = 2 if min(abs(row.difference_low), abs(row.difference_high)) > 5e-5 else 3
    return f"{points(row.difference_low, digits)} to {points(row.difference_high, digits)}"


def percent(share: float, digits: int = 1) -> str:
    """A percentage that is never rounded up to 100%."""
    if share < 1 - _ROUNDING:
        share = min(share, 1 - 0.01 / 10**digits)
    return f"{share:.{digits}%}"


def review_percent(study: Study) -> str:
    return f"{100 * study.review_rate:.3g}%"


def averaged(studies: list[Study]) -> pd.DataFrame:
    """The mean over data sets of each model and measure that all of them have.

    The data sets are taken as independent and as given: the intervals speak of no others.
    """
    lines = pd.concat([study.table for study in studies]).groupby(["model", "measure"], sort=False)
    table = lines[["accuracy", "area", "difference"]].mean().assign(kind=lines["kind"].first())
    for error in ("area_se", "difference_se"):
        table[error] = lines[error].agg(np.linalg.norm) / len(studies)
    table = table[lines.size() == len(studies)].reset_index()
    return with_intervals(table, min(study.freedom for study in studies)) if len(table) else table


def verdict(studies: list[Study]) -> str:
    if len(studies) == 1:
        (study,) = studies
        scant = study.freedom < _LITTLE_FREEDOM and not _winners(study.table)
        return " ".join(_advice(study.table, "here") + [_TOO_FEW] * scant + _effect(study))
    table = averaged(studies)
    if table.empty:
        return " ".join(f"On {study.dataset}: {verdict([study])}" for study in studies)
    wins = [study.dataset for study in studies if _winners(study.table)]
    alone = (
        f"Taking each data set alone, a measure clearly beats plain confidence on {_listed(wins)}."
        if wins
        else "No single data set shows a clear win over plain confidence."
    )
    return " ".join([*_advice(table, f"on average over these {len(studies)} data sets"), alone])


def _winners(table: pd.DataFrame) -> dict[str, Any]:
    """For each model that has one, the best line among those that clearly beat the baseline."""
    ranked = table[table["kind"] != BASELINE].sort_values("difference", kind="stable")
    best = {row.model: row for row in ranked.itertuples() if standing(row) == "better"}
    return {model: best[model] for model in table["model"].unique() if model in best}


def _advice(table: pd.DataFrame, where: str) -> list[str]:
    flawless = list(table.loc[table["accuracy"] == 1, "model"].unique())
    table = table[~table["model"].isin(flawless)]
    if table.empty:
        return ["No held-out row was predicted wrongly, so no measure could prove its worth."]

    winners = _winners(table)
    sentences = [
        f"With {model}, use {row.measure}: it finds mistakes better than plain confidence does "
        f"{where} ({_difference(row)})."
        for model, row in winners.items()
    ]
    rest = table[~table["model"].isin(list(winners))]
    if len(rest):
        use = f"With {_listed(rest['model'].unique())}, use" if winners else "Use"
        sentences += _no_winner(rest, use, where)
    if flawless:
        sentences.append(f"There was no mistake to find with {_listed(flawless)}.")
    return sentences


def _no_winner(table: pd.DataFrame, use: str, where: str) -> list[str]:
    rivals = table[table["kind"] != BASELINE]
    if rivals.empty:
        sentences = [f"{use} plain confidence ({CONFIDENCE}), the only measure that was tried."]
    else:
        closest = next(rivals.nlargest(1, "difference").itertuples())
        model = f" with {closest.model}" if table["model"].nunique() > 1 else ""
        sentences = [
            f"{use} plain confidence ({CONFIDENCE}): no other measure beats it {where} by more "
            "than chance can explain.",
            f"Its nearest rival is {closest.measure}{model} ({_difference(closest)}).",
        ]
    at_random = table[table["measure"] == RANDOM].itertuples()
    if unproven := [row.model for row in at_random if standing(row) != "worse"]:
        sentences.append(
            f"But with {_listed(unproven)}, these results do not show that even plain confidence "
            "beats rejecting rows at random."
        )
    return sentences


def advised_lines(study: Study) -> list[Any]:
    """Each model's line for the measure that the verdict advises."""
    winners = _winners(study.table)
    plain = study.table[study.table["measure"] == CONFIDENCE]
    return [winners.get(row.model, row) for row in plain.itertuples()]


def _effect(study: Study) -> list[str]:
    best = max(advised_lines(study), key=lambda row: row.area)
    if best.accuracy == 1:
        return []
    sentences = [
        f"If the {review_percent(study)} least certain rows go to a person, the accuracy of "
        f"{best.model} goes from {percent(best.accuracy)} on all rows to "
        f"{percent(best.accuracy_kept)} on the rest."
    ]
    classes = study.by_class
    classes = classes[(classes["model"] == best.model) & (classes["measure"] == best.measure)]
    if harmed := classes.loc[is_harmed(classes), "class"].tolist():
        which = f"class {harmed[0]}" if len(harmed) == 1 else f"{len(harmed)} classes"
        sentences.append(f"Take care: among the rows kept, the recall of {which} falls.")
    return sentences


def _difference(row: Any) -> str:
    return (
        f"{points(row.difference)} points of average accuracy, with a {LEVEL:.0%} interval of "
        f"{interval(row)}"
    )


def _listed(names: Any) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else str(last)
