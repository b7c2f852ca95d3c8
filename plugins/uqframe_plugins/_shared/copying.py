"""Private copies of other libraries' models."""

import copy
import sys
from collections.abc import Iterator
from typing import Any

from uqframe_plugins._shared import catboost_copies
from uqframe_plugins._shared.libraries import is_instance


def serial_copy(model: Any) -> Any:
    """A deep copy that predicts on one thread."""
    parts = {id(one): catboost_copies.safe_copy(one) for one in _text_models(model)}
    try:
        twin = copy.deepcopy(model, parts)
    except Exception:
        # It holds a lock, a connection or the like. Fitting rebinds attributes, so sharing their
        # values is the next best thing.
        return [serial_copy(part) for part in model] if type(model) is list else copy.copy(model)
    for part in parts.values():
        if is_instance(part, "sklearn.base", "BaseEstimator") and "n_jobs" in vars(part):
            part.n_jobs = 1
        elif is_instance(part, "xgboost", "Booster"):
            part.set_param("nthread", 1)
    return twin


def require_storable(model: Any) -> None:
    """Raise if a `serial_copy` holds a model that would not load again."""
    for one in _text_models(model):
        catboost_copies.to_bytes(one)


def _text_models(model: Any) -> Iterator[Any]:
    """The fitted CatBoost models with text features, at any depth of wrapping."""
    waiting, seen = [model] if "catboost" in sys.modules else [], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type):
            continue
        seen.add(id(part))
        if is_instance(part, "catboost", "CatBoost"):
            if catboost_copies.has_text(part):
                yield part
        elif isinstance(part, list | tuple | dict):
            values = part.values() if isinstance(part, dict) else part
            waiting += [one for one in values if not isinstance(one, str | int | float)]
        elif hasattr(type(part), "predict_proba") or hasattr(type(part), "fit"):
            waiting += getattr(part, "__dict__", {}).values()
