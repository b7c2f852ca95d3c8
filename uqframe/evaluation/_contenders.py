"""The measures in a comparison, and the baselines that always stand beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from uqframe._plugins.catalog import MEASURING, Catalog, builtins_first
from uqframe._plugins.choosing import PARTS, _measure
from uqframe.errors import UnknownNameError
from uqframe.interfaces import Decomposition, Measure

MeasureList: TypeAlias = str | Measure | Decomposition | Sequence[str | Measure | Decomposition]

CONFIDENCE = "least_confidence"
RANDOM = "random"
ORACLE = "oracle"
BASELINE = "baseline"
KINDS = ("epistemic", "aleatoric", "total", "other", BASELINE)

DEFAULT_MEASURES = ("bayes", "levi")


@dataclass(frozen=True)
class Contender:
    name: str
    measure: Measure
    kind: str
    request: str | Measure  # what to compose: a name keeps the plugin that answers for it

    @property
    def summary(self) -> str:
        return (self.measure.__doc__ or "").strip().partition("\n")[0]


def choose_contenders(catalog: Catalog, measures: MeasureList) -> list[Contender]:
    """Each measure once, in the order of `KINDS`, so plain confidence comes last."""
    asked: list[Any] = list(measures) if isinstance(measures, list | tuple) else [measures]
    if not asked:
        raise ValueError("The list of measures is empty. Name at least one, or leave it out.")
    if not any(entry.name == CONFIDENCE for entry in catalog.of_kind("measure")):
        raise UnknownNameError(
            f"Every comparison needs the measure {CONFIDENCE!r}, which this registry lacks. "
            f"Start from Registry.discover().{catalog.hint()}"
        )
    chosen = [_contender(catalog, CONFIDENCE, BASELINE)]
    for new in (contender for one in asked for contender in _expand(catalog, one)):
        if any(new.measure == old.measure for old in chosen):
            continue
        if new.name in {RANDOM, ORACLE, *(old.name for old in chosen)}:
            raise ValueError(
                f"The name {new.name!r} is taken by another measure or a baseline in this "
                "comparison. Give different measures different names."
            )
        chosen.append(new)
    return sorted(chosen, key=lambda contender: KINDS.index(contender.kind))


def _expand(catalog: Catalog, given: str | Measure | Decomposition) -> Iterator[Contender]:
    if isinstance(given, Decomposition):
        yield from _parts(catalog, given, plugin=None)
    elif isinstance(given, str) and (entry := catalog.find(given, *MEASURING)).kind != "measure":
        yield from _parts(catalog, entry.item, entry.plugin)
    else:
        yield _contender(catalog, given, _registered_kind(catalog, _measure(catalog, given)))


def _parts(catalog: Catalog, parts: Decomposition, plugin: str | None) -> Iterator[Contender]:
    for kind in PARTS:
        part = getattr(parts, kind)
        if isinstance(part, str):
            entry = catalog.find(part, "measure", prefer_plugin=plugin)
            unambiguous = builtins_first(catalog.rivals(entry)) == [entry]
            part = entry.name if unambiguous else entry.qualified_name
        if part is not None:
            yield _contender(catalog, part, kind)


def _contender(catalog: Catalog, request: str | Measure, kind: str) -> Contender:
    measure = _measure(catalog, request)
    return Contender(request if isinstance(request, str) else measure.name, measure, kind, request)


def _registered_kind(catalog: Catalog, measure: Measure) -> str:
    """The part that a measure of this name plays in a registered decomposition."""
    for entry in catalog.of_kind("decomposition"):
        for kind in PARTS:
            part = getattr(entry.item, kind)
            if measure.name == getattr(part, "name", part):
                return kind
    return "other"
