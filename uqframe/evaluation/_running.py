"""Running tasks over their splits."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from uqframe._engine.threads import thread_count
from uqframe.errors import warn
from uqframe.evaluation._bench import Bench, CannotRunError
from uqframe.evaluation._entrant import check_refittable
from uqframe.evaluation._splits import Split, kin_splits, make_splits
from uqframe.evaluation._study import Study
from uqframe.evaluation._tally import Outcome, Tally
from uqframe.evaluation.tasks import task_named
from uqframe.evaluation.tasks._task import Task
from uqframe.evaluation.tasks._training import TrainingTask

FOLDS = 5


def run_tasks(
    bench: Bench,
    plan: Mapping[str, Any],
    dataset: str,
    n_jobs: int | None,
    bar: Callable[[int | None, str], Any],
) -> list[Study]:
    """A study of each task, on the `cv` that `plan` gives it. `bar` makes a bar of progress.

    A task that cannot run is an error if none can, and otherwise a warning and a note.
    """
    from sklearn.exceptions import NotFittedError

    def run(task: Task, cv: Any) -> Tally:
        splits, count = _splits(task, cv)
        title = f"Comparing on {dataset}{f': {task.name}' * (len(plan) > 1)}"
        with bar(count, title) as advance:
            outcomes = _outcomes(task, splits, n_jobs)
            tally = Tally(next(outcomes))
            advance(1)
            for outcome in outcomes:
                tally.add(outcome)
                advance(1)
        return tally

    studies, refusals = [], {}
    warnings: dict[str, None] = {}
    for name, cv in plan.items():
        try:
            task = task_named(name, bench.numeric)(bench)
            try:
                tally = run(task, cv)
            except NotFittedError:
                if len(plan) == 1 or not is_prefit(cv):
                    raise
                tally = run(task, FOLDS)  # the other tasks fit the models anyway
        except CannotRunError as error:
            refusals[f"The task {name!r} cannot run. {error}"] = error
            continue
        studies.append(task.study(tally, dataset))
        warnings |= tally.warnings
    if not studies:
        raise CannotRunError(" ".join(refusals)) from next(iter(refusals.values())).__cause__
    if all(marks.ignored_adapter for marks in tally.first.models.values()):
        warn(f"adapter={bench.adapter!r} has no effect: it accepts no part of any model.")
    for warning in [*warnings, *refusals]:
        warn(warning)
    return [replace(study, notes=[*refusals, *study.notes]) for study in studies]


def is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def _splits(task: Task, cv: Any) -> tuple[Iterator[Split | None], int | None]:
    if isinstance(task, TrainingTask):
        splits, count = kin_splits(FOLDS if is_prefit(cv) else cv, task.bench)
        return filter(task.suits, splits), count
    if is_prefit(cv):
        return iter([None]), 1
    for name, model in task.bench.models.items():
        check_refittable(name, model)
    return make_splits(cv, task.bench)


def _outcomes(task: Task, splits: Iterator[Any], n_jobs: int | None) -> Iterator[Outcome]:
    threads, head = thread_count(n_jobs), list(itertools.islice(splits, 2))
    if len(head) > 1:
        return _in_parallel(task, itertools.chain(head, splits), n_jobs)
    if isinstance(task, TrainingTask) and len(head) < task.fewest_splits:
        raise CannotRunError(
            "It needs at least two splits, to show how much the results vary from fit to fit."
            if head
            else f"No split has {task.needs}."
        )
    return iter([task.run(head[0], alone=True, threads=threads)])


def _in_parallel(task: Task, splits: Iterable[Split], n_jobs: int | None) -> Iterator[Outcome]:
    # Unlike joblib's own, these carry scikit-learn's configuration to the workers.
    from sklearn.utils.parallel import Parallel, delayed

    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # some backends cannot hand results over one at a time
        parallel = Parallel(n_jobs)
    yield from parallel(delayed(Task.run)(task, split) for split in splits)
