"""Copying and storing a CatBoost model with text features.

Once such a model has been unpickled or copied, CatBoost writes its dictionaries without their
headers, and reading that back crashes the process. One that was read from a stream stays sound.
"""

import io
import re
from typing import Any

import catboost

import uqframe as uq

_DICTIONARY_WITHOUT_HEADER = re.compile(rb"MMapDictionary\0\0.{8}\0{8}", re.DOTALL)


def sound_bytes(model: Any) -> bytes | None:
    """The model in CatBoost's format, or None if that could not be read again."""
    saved = bytes(model._serialize_model())  # noqa: SLF001
    return None if _DICTIONARY_WITHOUT_HEADER.search(saved) else saved


def from_bytes(saved: bytes) -> Any:
    return catboost.CatBoost().load_model(stream=io.BytesIO(saved))


def cannot_store() -> Exception:
    return uq.UnsupportedModelError(
        "CatBoost cannot store a model with text features again once it has been unpickled or "
        "copied: the file would crash on loading. Save the freshly fitted model with save_model, "
        "open it with load_model, and compose from that."
    )
