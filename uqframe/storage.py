"""Format versions for the objects that users pickle."""

from typing import Any, ClassVar

__all__ = ["Versioned"]


class Versioned:
    """Mixin that stamps a pickle with `format_version` and refuses one from a later release.

    To change what a class stores, raise its `format_version` and extend `_migrate`.
    """

    format_version: ClassVar[int] = 1

    def __reduce__(self) -> tuple[Any, ...]:
        # The version is read before the state, which may name classes that do not exist yet.
        return _blank, (type(self), self.format_version), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "format_version": self.format_version}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format_version")
        _refuse_newer(type(self), version)
        self.__dict__.update(self._migrate(state, version))

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Bring a state saved in format `version` up to the present one."""
        return state


def _blank(cls: type[Versioned], version: int) -> Versioned:
    _refuse_newer(cls, version)
    return cls.__new__(cls)


def _refuse_newer(cls: type[Versioned], version: int) -> None:
    if version > cls.format_version:
        raise ValueError(
            f"This {cls.__name__} was saved in format version {version}, which is newer than "
            f"this uqframe can read (up to {cls.format_version}). Upgrade uqframe to open it."
        )
