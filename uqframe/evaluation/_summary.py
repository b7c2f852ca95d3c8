"""Measures by tasks, averaged over data sets."""

from typing import TypeAlias

import pandas as pd

from uqframe.evaluation._study import Study
from uqframe.evaluation.tasks import by_task
from uqframe.evaluation.tasks._task import Task

Lines: TypeAlias = dict[type[Task], pd.DataFrame]


def summary_lines(studies: list[Study]) -> Lines:
    """Each task's averaged table, with the same rows in all: NaN where a task lacks a line."""
    tables = {
        task: task.averaged(group).set_index(["model", "measure"])
        for task, group in by_task(studies).items()
    }
    kinds = pd.concat(table["kind"] for table in tables.values())
    kinds = kinds[~kinds.index.duplicated()]
    kinds = kinds.iloc[
        pd.factorize(kinds.index.get_level_values("model"))[0].argsort(kind="stable")
    ]
    return {
        task: table.assign(
            standing=[task.standing(row) for row in table.reset_index().itertuples()]
        )
        .reindex(kinds.index)
        .assign(kind=kinds, standing=lambda lines: lines["standing"].fillna(""))
        .reset_index()
        for task, table in tables.items()
    }


def summary_table(studies: list[Study]) -> pd.DataFrame:
    tables = summary_lines(studies)
    keys = next(iter(tables.values()))[["model", "measure", "kind"]]
    return keys.assign(**{task.name: table["difference"] for task, table in tables.items()})
