"""`quantify` and `compose`, the two functions that most users need."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from uqframe._plugins.choosing import Adapters, Agents, Measures, resolve_all
from uqframe.errors import warn
from uqframe.interfaces import Agent
from uqframe.members import AnyMembers
from uqframe.quantifier import Quantifier
from uqframe.registry import Registry, catalog_of, or_default

if TYPE_CHECKING:
    import pandas as pd


def compose(
    model: Any,
    measures: Measures = "bayes",
    *,
    agent: Agents = None,
    adapter: Adapters = None,
    data: tuple[Any, Any] | None = None,
    n_jobs: int | None = None,
    registry: Registry | None = None,
) -> Quantifier:
    """Do the work for one model once, and return a `Quantifier` to use on any rows.

    Parameters
    ----------
    model : fitted classifier or regressor, or a list of them
        It is never refitted or changed.
    measures : str, Measure, Decomposition, or a list of measures and their names
        A decomposition gives the columns total, aleatoric and epistemic. Anything else gives
        one column per measure.
    agent : str, Agent or a list of them, optional
        Each replaces the default agent for the type of belief that it produces.
    adapter : str, EnsembleAdapter or a list of them, optional
        Each is used for every model, however nested, that it accepts.
    data : (X, y), optional
        Labelled rows. Members are weighted by their likelihood on them.
    n_jobs : int, optional
        Threads; -1 is every core. The results do not depend on it.
    registry : Registry, optional
        By default, the installed plugins.
    """
    return or_default(registry).compose(
        model, measures, agent=agent, adapter=adapter, data=data, n_jobs=n_jobs
    )


def quantify(
    model: Any,
    X: Any = None,
    measures: Measures = "bayes",
    *,
    agent: Agents = None,
    adapter: Adapters = None,
    data: tuple[Any, Any] | None = None,
    n_jobs: int | None = None,
    registry: Registry | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """The model's prediction for each row, and how uncertain it is.

    Parameters
    ----------
    model : fitted classifier or regressor, list of them, or Members
    X : frame of any library, array, sparse matrix, Dask collection, dicts, or one dict or Series
        Left out when `model` is `Members`.
    measures, agent, adapter, data, n_jobs, registry
        As for `compose`.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    DataFrame
        `prediction`, then the measures, under the index of `X`. ``attrs["notes"]`` lists what is
        estimated or heuristic.
    """
    if isinstance(model, AnyMembers):
        if X is not None:
            raise TypeError("Members need no X. Choose measures by keyword: measures='levi'.")
        X = model
    elif X is None:
        raise TypeError(
            "quantify needs the rows to measure: quantify(model, X). For your own array of "
            "probabilities, use quantify(Members(proba))."
        )
    registry = or_default(registry)
    agents = resolve_all(catalog_of(registry), agent, "agent", Agent)
    quantifier = registry.compose(
        model, measures, agent=agents, adapter=adapter, data=data, n_jobs=n_jobs
    )
    if agents and not any(used is given for used in quantifier.agents for given in agents):
        warn(
            f"agent={agent!r} has no effect: none of the measures in {measures!r} reads its "
            "belief. Choose measures that do, such as 'levi' for a credal set."
        )
    return quantifier.quantify(X, progress=progress)
