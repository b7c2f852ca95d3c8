"""Running a function over blocks of rows, on threads, with a progress bar if asked."""

import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of threads, or -1 for every core; got {n_jobs!r}."
        )
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) + 1 + int(n_jobs), 1)


def map_in_order(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Like `map`, with few enough tasks in flight to bound memory and to stop on Ctrl-C."""
    if threads == 1:
        yield from map(function, tasks)
        return
    # scikit-learn keeps its settings, such as the output of transformers, thread by thread.
    sklearn = sys.modules.get("sklearn")
    inherit = functools.partial(sklearn.set_config, **sklearn.get_config()) if sklearn else None
    # A pool that outlived the call would hang in a forked child.
    pool = ThreadPoolExecutor(threads, thread_name_prefix="uqframe", initializer=inherit)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def progress_bar(
    total: int | None, description: str, show: bool
) -> Iterator[Callable[[int], None]]:
    """A bar on standard error. Yields the function that advances it."""
    if not show:
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda steps: bar.advance(task, steps)
