"""The names under which fitted parts are stored, so that renaming code breaks no model folder."""

from collections.abc import Callable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, Any] = {}
_NAMES: dict[type, str] = {}
_KEYS: dict[type, dict[str, str]] = {}


def stored(name: str | None = None, /, **keys: str) -> Callable[[Class], Class]:
    """Declare a dataclass's or named tuple's stored name, and the stored key of each field.

    Undeclared fields are not stored. A model needs no name here and declares only its fitted
    parts, since its name and its settings are fixed by the manual.
    """

    def declare(kind: Class) -> Class:
        if name is not None:
            CLASSES[name], _NAMES[kind] = kind, name
        _KEYS[kind] = keys
        return kind

    return declare


def stored_name(kind: type) -> str | None:
    return _NAMES.get(kind)


def declared_keys(kind: type) -> dict[str, str]:
    """Return the stored key of each declared field, inherited ones included."""
    return {field: key for base in kind.__mro__ for field, key in _KEYS.get(base, {}).items()}
