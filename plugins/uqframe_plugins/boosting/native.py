"""A booster that is kept both as arrays and as its library's own model."""

import copy
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from uqframe.tables import take_rows
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins.boosting.booster import FlatBooster


@dataclass(frozen=True, eq=False)
class NativeBooster(FlatBooster):
    """Rows are converted and walked here, or on the slower route both are left to the library."""

    walkable: bool  # no tree splits on a category
    by_library: bool = field(default=False, kw_only=True)

    @abstractmethod
    def converted(self, X: Any) -> Any:
        """The caller's rows, checked, as an array or a CSR matrix of what the trees compare."""

    @abstractmethod
    def for_library(self, X: Any) -> Any:
        """Rows that are matched by name, as they are; None where the library would misread them."""

    def rows(self, X: Any) -> Any:
        converted = self.converted(X)
        if self.by_library and (given := self._given(X)) is not None:
            with suppress(Exception):
                self.answer(take_rows(given, slice(1)))
                return given
        return converted

    def own_output(self, X: Any) -> Array:
        if (given := self._given(X)) is not None:
            with suppress(Exception):  # it refuses some containers, with errors of any class
                return self.answer(given)
        return self.answer(self.converted(X))

    def slower(self) -> Self:
        if self.by_library:
            return super().slower()
        twin = copy.copy(self)
        vars(twin).update(vars(self), walkable=False, by_library=True)
        return twin

    def _given(self, X: Any) -> Any:
        """The estimators make numbers of lists and objects in one way, and Boosters in another."""
        X = self.schema.match(X)
        is_untyped = isinstance(X, list | tuple) or getattr(X, "dtype", float) == np.dtype(object)
        return None if is_untyped else self.for_library(X)
