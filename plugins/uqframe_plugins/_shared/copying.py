"""Private copies of other libraries' models.

CatBoost damages a model with text features when it serialises one that was itself loaded, and
loading the result can crash the process. So such a model is serialised once at most.
"""

import copy
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import uqframe as uq
from uqframe_plugins._shared.libraries import is_instance


def serial_copy(model: Any) -> Any:
    """A deep copy that predicts on one thread."""
    parts = {id(one): _text_copy(one) for one in _text_models(model)}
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
    if any("__reduce_ex__" not in vars(one) for one in _text_models(model)):
        raise uq.UnsupportedModelError(
            "This holds a CatBoost model with text features that was loaded or copied, and "
            "CatBoost cannot store such a model again. Keep the file that it came from, or make "
            "this from the model as it was just fitted."
        )


def _text_copy(model: Any) -> Any:
    """One that pickles as the original's bytes, or else one that shares the original's trees."""
    # Only fitting sets these parameters, and a copy of ours has its bytes already.
    if getattr(model, "_canonized_params", None) is None:
        twin = object.__new__(type(model))
        vars(twin).update(vars(model))
        return twin
    saved = pickle.dumps(model)
    twin = pickle.loads(saved)
    vars(twin)["__reduce_ex__"] = lambda protocol: (pickle.loads, (saved,))
    return twin


def _text_models(model: Any) -> Iterator[Any]:
    """The fitted CatBoost models with text features, at any depth of wrapping."""
    waiting, seen = [model] if "catboost" in sys.modules else [], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type):
            continue
        seen.add(id(part))
        if is_instance(part, "catboost", "CatBoost"):
            if part.is_fitted() and part.get_text_feature_indices():
                yield part
        elif isinstance(part, list | tuple | dict):
            values = part.values() if isinstance(part, dict) else part
            waiting += [one for one in values if not isinstance(one, str | int | float)]
        elif hasattr(type(part), "predict_proba") or hasattr(type(part), "fit"):
            waiting += getattr(part, "__dict__", {}).values()
