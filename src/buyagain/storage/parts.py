"""Dataclasses of arrays as JSON and plain files, so that loading a model runs no code from it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields"))


def _names(record: Any) -> list[str]:
    return list(getattr(record, "_fields", None) or (field.name for field in fields(record)))


def write_part(value: Any, directory: Path, name: str) -> Any:
    """Return `value` as JSON, with its arrays and long texts in files named after their place."""
    if isinstance(value, np.ndarray):
        np.save(directory / f"{name}.npy", value, allow_pickle=False)
        return {"array": f"{name}.npy"}
    if isinstance(value, str) and "\n" in value:
        (directory / f"{name}.txt").write_text(value, encoding="utf-8")
        return {"text": f"{name}.txt"}
    if _is_record(type(value)):
        own = {
            key: write_part(getattr(value, key), directory, f"{name}.{key}")
            for key in _names(value)
        }
        return {"record": type(value).__name__, "fields": own}
    if isinstance(value, list | tuple):
        items = [write_part(item, directory, f"{name}.{n}") for n, item in enumerate(value)]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value.item() if isinstance(value, np.generic) else value


def read_part(stored: Any, hint: Any, directory: Path) -> Any:
    """Rebuild what `write_part` wrote. A record must be of a class that `hint` mentions."""
    if isinstance(stored, list):
        return [read_part(item, hint, directory) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if "tuple" in stored:
        return tuple(read_part(stored["tuple"], hint, directory))
    if "text" in stored:
        return (directory / Path(stored["text"]).name).read_text(encoding="utf-8")
    if "array" in stored:
        # Copy-on-write pages are shared between workers, yet need no read-only kernels.
        return np.asarray(np.load(directory / Path(stored["array"]).name, mmap_mode="c"))
    kind = {kind.__name__: kind for kind in _records_in(hint)}[stored["record"]]
    hints = get_type_hints(kind)
    values = {key: read_part(part, hints[key], directory) for key, part in stored["fields"].items()}
    fitted = {field.name for field in fields(kind) if not field.init} if is_dataclass(kind) else ()
    record = kind(**{key: value for key, value in values.items() if key not in fitted})
    for key in values.keys() & fitted:
        object.__setattr__(record, key, values[key])
    return record


def _records_in(hint: Any) -> Iterator[Any]:
    if _is_record(hint):
        yield hint
    for inner in hint.__subclasses__() if _is_record(hint) else get_args(hint):
        yield from _records_in(inner)


def parts_within(value: Any) -> Iterator[Any]:
    """Yield a value and everything that it holds."""
    yield value
    if _is_record(type(value)):
        value = [getattr(value, name) for name in _names(value)]
    for inner in value if isinstance(value, list | tuple) else ():
        yield from parts_within(inner)
