"""`compare`: any models by any measures, on the same held-out rows."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Literal

import pandas as pd

from uqframe._engine.threads import progress_bar, thread_count
from uqframe._math.arrays import Array
from uqframe._plugins.choosing import Adapters, Agents, make_plan, resolve_all
from uqframe.errors import warn
from uqframe.evaluation._comparison import Comparison
from uqframe.evaluation._contenders import DEFAULT_MEASURES, MeasureList, choose_contenders
from uqframe.evaluation._labels import as_labels
from uqframe.evaluation._splits import Split, make_splits
from uqframe.evaluation._study import Tally
from uqframe.evaluation._trial import Outcome, Trial
from uqframe.interfaces import Agent, EnsembleAdapter
from uqframe.members import Members
from uqframe.registry import Registry, catalog_of, or_default
from uqframe.tables import as_rows, count_rows
from uqframe.tables._containers import is_dask


def compare(
    models: Any,
    X: Any,
    y: Any,
    measures: MeasureList | None = None,
    *,
    cv: Any = "prefit",
    groups: Any = None,
    agent: Agents = None,
    adapter: Adapters = None,
    data: tuple[Any, Any] | Literal["train"] | None = None,
    review_rate: float = 0.2,
    dataset: str = "data",
    n_jobs: int | None = None,
    registry: Registry | None = None,
    progress: bool = False,
) -> Comparison:
    """Find out which measure best points to each model's mistakes.

    Plain confidence (`least_confidence`) and random rejection always stand beside the measures.

    Parameters
    ----------
    models : dict of name to model, or one model
        A list of classifiers is one model, whose members they are. None is ever changed.
    X, y
        Rows and their true labels. `X` may be None if every model is a `Members`.
    measures : measure, decomposition, the name of either, or a list of any of these
        By default those of "bayes" and "levi", for every model that has members.
    cv : "prefit", int, splitter, or iterable of (train, test)
        "prefit" takes fitted models and rows that they were not trained on. Anything else refits
        clones, on the same splits for every model. An int asks for stratified folds.
    groups : array-like of shape (rows,), optional
        Rows that belong together, such as one patient's. They are split and resampled together.
    agent, adapter, registry
        As for `compose`.
    data : (X, y) or "train", optional
        Weight members by their likelihood on these rows, or on each split's training rows.
    review_rate : float
        The share of rows rejected for `by_class`, `agreement` and the column `accuracy_kept`.
    dataset : str
        The name of the data set in tables, plots and the report.
    n_jobs : int, optional
        Splits to run at once through joblib, or threads if there is one set of held-out rows.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Comparison
    """
    prefit = isinstance(cv, str) and cv == "prefit"
    threads = thread_count(n_jobs)
    _check_options(prefit, data, review_rate)
    named = _named(models)
    truth = as_labels(y, "y")
    group_numbers = None if groups is None else pd.factorize(as_labels(groups, "groups"))[0]
    X = _rows(X, named, truth, group_numbers)
    classes, labels = pd.factorize(truth, sort=True)

    registry = or_default(registry)
    catalog = catalog_of(registry)
    trial = Trial(
        models=named,
        X=X,
        labels=labels,
        classes=classes,
        groups=group_numbers,
        contenders=choose_contenders(catalog, DEFAULT_MEASURES if measures is None else measures),
        optional=measures is None,
        agents=resolve_all(catalog, agent, "agent", Agent),
        adapters=resolve_all(catalog, adapter, "adapter", EnsembleAdapter),
        data=data,
        registry=registry,
        review_rate=float(review_rate),
    )
    plan = make_plan(
        catalog, [contender.request for contender in trial.contenders], trial.agents, numeric=False
    )
    if trial.agents and not any(believer.agent in trial.agents for believer in plan.believers):
        warn(f"agent={agent!r} has no effect: none of the measures reads its belief.")

    splits, count = (iter([None]), 1) if prefit else make_splits(cv, X, truth, group_numbers)
    with progress_bar(count, f"Comparing on {dataset}", progress) as advance:
        outcomes = _outcomes(trial, splits, n_jobs, threads)
        first = next(outcomes)
        tally = Tally(trial, first)
        advance(1)
        for outcome in outcomes:
            tally.add(outcome)
            advance(1)
    if all(result.ignored_adapter for result in first.models.values()):
        warn(f"adapter={adapter!r} has no effect: it accepts no part of any model.")
    for warning in tally.warnings:
        warn(warning)
    return Comparison([tally.study(str(dataset))])


def _outcomes(
    trial: Trial, splits: Iterator[Any], n_jobs: int | None, threads: int
) -> Iterator[Outcome]:
    head = list(itertools.islice(splits, 2))
    if len(head) == 1:
        return iter([trial.run(head[0], bootstrap=True, threads=threads)])
    return _in_parallel(trial, itertools.chain(head, splits), n_jobs)


def _in_parallel(trial: Trial, splits: Iterable[Split], n_jobs: int | None) -> Iterator[Outcome]:
    # Unlike joblib's own, these carry scikit-learn's configuration to the workers.
    from sklearn.utils.parallel import Parallel, delayed

    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # some backends cannot hand results over one at a time
        parallel = Parallel(n_jobs)
    yield from parallel(delayed(Trial.run)(trial, split) for split in splits)


def _check_options(prefit: bool, data: Any, review_rate: Any) -> None:
    if not (isinstance(review_rate, Real) and 0 < float(review_rate) < 1):
        raise ValueError(f"review_rate must be a share between 0 and 1; got {review_rate!r}.")
    if isinstance(data, str) and data != "train":
        raise ValueError(f"data must be a pair (X, y) or 'train'; got {data!r}.")
    if isinstance(data, str) and prefit:
        raise ValueError(
            "data='train' needs splits to take training rows from. Pass cv=5, or give the fitted "
            "models' own rows: data=(X_train, y_train)."
        )


def _named(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        return {"ensemble" if isinstance(models, list | tuple) else type(models).__name__: models}
    named = {str(name): model for name, model in models.items()}
    if not named or len(named) < len(models):
        raise ValueError("models must hold at least one model, each under a name of its own.")
    return named


def _rows(X: Any, models: dict[str, Any], y: Array, groups: Array | None) -> Any:
    if is_dask(X):
        raise TypeError(
            "compare needs X in memory: pass X.compute(), or a sample. To spread splits over a "
            "cluster, call it under joblib.parallel_config(backend='dask')."
        )
    given = {f"model {name!r}": m for name, m in models.items() if isinstance(m, Members)}
    if X is not None or len(given) < len(models):
        X = given["X"] = as_rows(X)
    for name, rows in {**given, "groups": y if groups is None else groups}.items():
        if count_rows(rows) != len(y):
            raise ValueError(
                f"y has {len(y):,} labels, but {name} has {count_rows(rows):,} rows. "
                "Give one label per row."
            )
    return X
