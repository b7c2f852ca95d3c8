"""What a measure can be tried on. Each task is one file, and a subclass of `Task`."""

from collections.abc import Iterable
from typing import Any

from uqframe.evaluation._study import Study
from uqframe.evaluation.tasks._task import Task
from uqframe.evaluation.tasks.labelling import Labelling
from uqframe.evaluation.tasks.mistakes import Mistakes
from uqframe.evaluation.tasks.split import TrueSplit
from uqframe.evaluation.tasks.squared_error import SquaredError
from uqframe.evaluation.tasks.unseen import Unseen

_TASKS: dict[str, type[Task]] = {t.name: t for t in (Mistakes, Unseen, TrueSplit, Labelling)}


def task_names(given: Any) -> list[str]:
    """The names in ``task=``, each once and in the usual order."""
    names = list(given) if isinstance(given, list | tuple) else [given]
    if not names or not all(isinstance(name, str) and name in _TASKS for name in names):
        raise ValueError(f"task must be one of {list(_TASKS)}, or a list of them; got {given!r}.")
    return [name for name in _TASKS if name in names]


def task_named(name: str, numeric: bool) -> type[Task]:
    return SquaredError if numeric and name == SquaredError.name else _TASKS[name]


def by_task(studies: Iterable[Study]) -> dict[type[Task], list[Study]]:
    """The studies of each task, in the usual order."""
    grouped: dict[type[Task], list[Study]] = {}
    for study in sorted(studies, key=lambda study: list(_TASKS).index(study.task)):
        grouped.setdefault(task_named(study.task, study.numeric), []).append(study)
    return grouped
