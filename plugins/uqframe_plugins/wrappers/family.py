"""What the adapters of scikit-learn's wrappers have in common."""

from abc import abstractmethod
from typing import Any, ClassVar

import uqframe as uq
from uqframe.storage import Versioned
from uqframe_plugins._shared.foreign import inherits
from uqframe_plugins._shared.forwarding import with_own_rule
from uqframe_plugins._shared.libraries import (
    is_instance,
)

# imbalanced-learn rewrites its Pipeline's methods only to leave out the samplers.
_LIBRARIES = ("sklearn", "imblearn")


class WrapperAdapter(uq.EnsembleAdapter, Versioned):
    """Accepts the classes in `family` and subclasses that keep their probabilities."""

    family: ClassVar[tuple[str, ...]]  # a module, then names of classes in it

    def accepts(self, model: Any) -> bool:
        return is_instance(model, *self.family) and inherits(model, "predict_proba", *_LIBRARIES)

    def bind(self, model: Any, context: uq.Context) -> uq.Ensemble:
        return with_own_rule(self._unwrap(model, context), model, *_LIBRARIES)

    @abstractmethod
    def _unwrap(self, model: Any, context: uq.Context) -> uq.Ensemble: ...
