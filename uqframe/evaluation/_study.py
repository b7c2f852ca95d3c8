"""One task's results on one data set."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from uqframe.storage import Versioned


@dataclass(frozen=True, eq=False)
class Study(Versioned):
    """Plain data: it holds no model and no row.

    In its frames, `measure` names a line: a measure, with its agent if there are several.
    """

    format_version = 2

    task: str
    numeric: bool
    dataset: str
    table: pd.DataFrame
    curves: pd.DataFrame
    summaries: dict[str, str]  # what each measure is
    notes: list[str]
    method: str
    review_rate: float
    freedom: int  # degrees of freedom of the standard errors
    measures: dict[str, str]  # by line, where it has another name than its measure
    agents: dict[str, list[str]]  # by line, those that it stands for; empty unless they are several
    by_class: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    oracle_areas: dict[str, float] = field(default_factory=dict)

    @property
    def models(self) -> list[str]:
        return list(self.table["model"].unique())

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version < 2:
            state |= {"task": "mistakes", "numeric": False, "intervals": pd.DataFrame()}
            state |= {"measures": {}, "agents": {}}
        return state


def by_measure_and_agent(frame: pd.DataFrame, studies: list[Study]) -> pd.DataFrame:
    """The frame as users get it. With several agents each has all lines, as if it were alone."""
    if "measure" not in frame:
        return frame
    lines = frame["measure"]
    measures = {line: name for study in studies for line, name in study.measures.items()}
    agents = {line: names for study in studies for line, names in study.agents.items()}
    frame = frame.assign(measure=[measures.get(line, line) for line in lines])
    if not agents:
        return frame
    frame.insert(frame.columns.get_loc("measure"), "agent", [agents.get(line) for line in lines])
    return frame.explode("agent", ignore_index=True)


def notes_of(studies: list[Study]) -> list[str]:
    """Each note once, with its data sets unless it is true of them all."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for study in studies:
        for note in study.notes:
            places[note][study.dataset] = None
    datasets = {study.dataset for study in studies}
    return [
        note if len(names) == len(datasets) else f"{note} (On {', '.join(names)}.)"
        for note, names in places.items()
    ]
