"""From the names and objects that a user passes to a Plan."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from uqframe._catalog import MEASURING, Catalog, builtins_first, listed
from uqframe._plan import Believer, Column, Plan
from uqframe.beliefs import Belief
from uqframe.credal import CredalSet
from uqframe.errors import UnknownNameError
from uqframe.interfaces import Agent, Decomposition, EnsembleAdapter, Measure

Measures: TypeAlias = str | Measure | Decomposition | Sequence[str | Measure]
Agents: TypeAlias = str | Agent | Sequence[str | Agent] | None
Adapters: TypeAlias = str | EnsembleAdapter | Sequence[str | EnsembleAdapter] | None

PARTS = ("total", "aleatoric", "epistemic")


def resolve_all(catalog: Catalog, given: Any, kind: str, expected: type[Any]) -> list[Any]:
    """The items behind an argument that takes a name, an instance, a list of them, or None."""
    if given is None:
        return []
    items = []
    for one in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(one, str | expected):
            raise TypeError(
                f"{kind}= takes a name, an instance of {expected.__name__} or a list of them; "
                f"got {one!r}."
            )
        items.append(catalog.find(one, kind).item if isinstance(one, str) else one)
    return items


def make_plan(catalog: Catalog, measures: Measures, agents: list[Agent]) -> Plan:
    wanted = _wanted(catalog, measures)
    believers: dict[int, Believer] = {}

    def believer_of(belief_type: type[Belief]) -> Believer:
        agent = _agent_for(catalog, belief_type, agents)
        return believers.setdefault(id(agent), Believer(agent, catalog.describe(agent)))

    columns = tuple(
        Column(label, measure, believer_of(measure.reads), catalog.describe(measure))
        for label, measure in wanted.items()
        if measure is not None
    )
    try:
        credal_believer = believer_of(CredalSet)
    except UnknownNameError:  # matters only if bounds or class sets are asked for
        credal_believer = None
    return Plan(tuple(wanted), columns, credal_believer)


def _wanted(catalog: Catalog, measures: Measures) -> dict[str, Measure | None]:
    """The measure of each column, by label."""
    if isinstance(measures, str):
        entry = catalog.find(measures, *MEASURING)
        if entry.kind == "decomposition":
            return _parts(catalog, entry.item, entry.plugin)
    if isinstance(measures, Decomposition):
        return _parts(catalog, measures, plugin=None)

    wanted: dict[str, Measure | None] = {}
    for one in measures if isinstance(measures, list | tuple) else [measures]:
        measure = _measure(catalog, one)
        label = one if isinstance(one, str) else measure.name
        if label in wanted or label == "prediction":
            raise ValueError(
                f"Two columns would be named {label!r}. List each measure once, and give "
                "different measures different names."
            )
        wanted[label] = measure
    if not wanted:
        raise ValueError("The list of measures is empty. Name at least one, such as 'entropy'.")
    return wanted


def _parts(
    catalog: Catalog, decomposition: Decomposition, plugin: str | None
) -> dict[str, Measure | None]:
    parts = {label: getattr(decomposition, label) for label in PARTS}
    return {
        label: None if part is None else _measure(catalog, part, plugin)
        for label, part in parts.items()
    }


def _measure(catalog: Catalog, given: object, plugin: str | None = None) -> Measure:
    if isinstance(given, str):
        given = catalog.find(given, "measure", prefer_plugin=plugin).item
    if not isinstance(given, Measure) or not hasattr(given, "reads"):
        raise TypeError(
            "A measure is a registered name, an instance of a Measure that sets `reads`, or a "
            f"function decorated with @uqframe.measure(reads=...); got {given!r}."
        )
    return given


def _agent_for(catalog: Catalog, belief_type: type[Belief], given: list[Agent]) -> Agent:
    chosen = [agent for agent in given if issubclass(agent.produces, belief_type)]
    if len(chosen) > 1:
        raise ValueError(
            f"agent= holds more than one agent that produces a {belief_type.__name__}: {chosen}. "
            "Make one call for each."
        )
    if chosen:
        return chosen[0]
    able = [e for e in catalog.of_kind("agent") if issubclass(e.item.produces, belief_type)]
    if belief_type is Belief:  # any belief will do, so take the cheapest: the first built in
        able = [entry for entry in able if entry.builtin][:1] or able
    able = builtins_first(able)
    if len(able) != 1:
        problem = f"Several agents ({listed(able)}) produce" if able else "No agent produces"
        raise UnknownNameError(
            f"{problem} a {belief_type.__name__}. Pass one with agent=.{catalog.hint()}"
        )
    agent: Agent = able[0].item
    return agent
