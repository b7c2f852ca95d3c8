"""Choosing each model's adapter, and holding adapters to their contract."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqframe._arrays import Array
from uqframe._blame import blamed_on
from uqframe._catalog import Catalog, Entry, builtins_first, listed
from uqframe._source import Source
from uqframe._warn import warn
from uqframe.errors import PluginError, PluginWarning, UnsupportedModelError
from uqframe.interfaces import Ensemble, EnsembleAdapter
from uqframe.members import Members


@dataclass
class Binder:
    """The `Context` that adapters get. It remembers which adapters it used, outermost first."""

    catalog: Catalog
    overrides: list[EnsembleAdapter]
    used: list[EnsembleAdapter] = field(default_factory=list)

    def bind(self, model: Any) -> Ensemble:
        adapter = self._adapter_for(model)
        is_outermost = not self.used
        self.used.append(adapter)
        description = self.catalog.describe(adapter)
        with blamed_on(f"the adapter {description}"):
            ensemble: Any = adapter.bind(model, self)
        if not (hasattr(ensemble, "classes") and hasattr(ensemble, "members")):
            raise PluginError(
                f"The adapter {description} must bind to an Ensemble with `classes` and "
                f"`members(X)`; it returned a {type(ensemble).__name__}."
            )
        owner = self.catalog.owner(adapter)
        is_trusted = is_outermost or (owner is not None and owner.builtin)
        if isinstance(ensemble, Ensemble) and is_trusted:  # the Quantifier checks the outermost
            return ensemble
        return Checked(ensemble, description)

    def _adapter_for(self, model: Any) -> EnsembleAdapter:
        if isinstance(model, type):
            raise UnsupportedModelError(
                f"Got the class {model.__name__}, not a model. Create one and fit it first."
            )
        for override in self.overrides:
            if override.accepts(model):
                return override
        registered = self.catalog.of_kind("adapter")
        tiers = (
            [entry for entry in registered if entry.builtin and not entry.item.fallback],
            [entry for entry in registered if not entry.builtin and not entry.item.fallback],
            [entry for entry in registered if entry.item.fallback],
        )
        for tier in tiers:
            willing = builtins_first([entry for entry in tier if _accepts(entry, model)])
            if len(willing) > 1:
                raise UnsupportedModelError(
                    f"Several adapters accept a {type(model).__name__}: {listed(willing)}. "
                    "Choose one with adapter=."
                )
            if willing:
                adapter: EnsembleAdapter = willing[0].item
                return adapter
        raise UnsupportedModelError(_why_unsupported(model) + self.catalog.hint())


class Checked(Ensemble):
    """A third party's ensemble, checked before a wrapper builds on it. It need not subclass."""

    def __init__(self, ensemble: Any, description: str) -> None:
        self.source = Source(ensemble, description)
        self.classes = np.asarray(ensemble.classes)
        self.notes = tuple(getattr(ensemble, "notes", ()))
        self.point_only = getattr(ensemble, "point_only", False)
        self.max_members = getattr(ensemble, "max_members", None)

    def members(self, X: Any) -> Members:
        return self.source.members(X)

    def tree_outputs(self, X: Any) -> Any:
        return self._offer("tree_outputs")(X)

    def leaves(self, X: Any) -> Any:
        return self._offer("leaves")(X)

    def parents(self) -> Any:
        return self._offer("parents")()

    def features(self, X: Any) -> Any:
        return self._offer("features")(X)

    def _offer(self, name: str) -> Any:
        return getattr(self.source.ensemble, name, getattr(super(), name))


@dataclass(frozen=True, eq=False)
class GivenMembers(Ensemble):
    """Stands in for a model when the user brings the members: its `X` is a `Members`."""

    classes: Array

    def members(self, X: Any) -> Members:
        if not isinstance(X, Members):
            raise TypeError(
                "This quantifier was made from Members, not a model, so it takes Members too; "
                f"got a {type(X).__name__}."
            )
        return X


def _accepts(entry: Entry, model: Any) -> bool:
    try:
        return bool(entry.item.accepts(model))
    except Exception as error:
        if entry.builtin:
            raise
        warn(
            f"Plugin {entry.plugin!r} was passed over: its adapter {entry.name!r} raised "
            f"{error!r} when shown a {type(model).__name__}.",
            PluginWarning,
        )
        return False


def _why_unsupported(model: Any) -> str:
    name = type(model).__name__
    ancestors = [cls.__name__ for cls in type(model).__mro__]
    if any("Regressor" in ancestor for ancestor in ancestors):
        return (
            f"{name} is a regressor. uqframe measures uncertainty about classes: fit a classifier."
        )
    return (
        f"No adapter accepts a {name}: it is unsupported. Pass a fitted classifier that has "
        "predict_proba, give its members' probabilities as Members(proba), or write an adapter."
    )
