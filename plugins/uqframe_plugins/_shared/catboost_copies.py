"""Copying and storing a CatBoost model with text features.

Once such a model has been unpickled or copied, CatBoost writes its dictionaries without their
headers, and reading that back crashes the process. One that was read from a stream stays sound.
"""

import copy
import io
import re
from typing import Any

import uqframe as uq

_DICTIONARY_WITHOUT_HEADER = re.compile(rb"MMapDictionary\0\0.{8}\0{8}", re.DOTALL)


def has_text(model: Any) -> bool:
    return bool(model.is_fitted() and model.get_text_feature_indices())


def safe_copy(model: Any) -> Any:
    """A deep copy, or the model itself where a copy would crash."""
    if not has_text(model):
        return copy.deepcopy(model)
    try:
        trees = from_bytes(to_bytes(model))._object  # noqa: SLF001
    except uq.UnsupportedModelError:
        return model
    twin = object.__new__(type(model))
    vars(twin).update(copy.deepcopy(vars(model) | {"_object": None}), _object=trees)
    return twin


def to_bytes(model: Any) -> bytes:
    """The model in CatBoost's format. Raises if that could not be read again."""
    saved = bytes(model._serialize_model())  # noqa: SLF001
    if _DICTIONARY_WITHOUT_HEADER.search(saved):
        raise uq.UnsupportedModelError(
            "This holds a CatBoost model with text features that was unpickled or copied, and "
            "CatBoost cannot store such a model again: the file would crash on loading. Make this "
            "from the freshly fitted model, or from one that went through save_model and "
            "load_model."
        )
    return saved


def from_bytes(saved: bytes) -> Any:
    import catboost

    return catboost.CatBoost().load_model(stream=io.BytesIO(saved))
