"""Fitted parts as JSON and plain files, so that loading a model runs no code from its folder."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from buyagain.errors import PluginError, UsageError
from buyagain.models.base import Model
from buyagain.models.registry import MODELS, model_class
from buyagain.stored import CLASSES, declared_keys, stored_name


def _keys(kind: type) -> dict[str, str]:
    """Return the stored key of each stored field: none for what is no model or declared part."""
    declared = declared_keys(kind)
    if issubclass(kind, Model):
        return {field.name: declared.get(field.name, field.name) for field in fields(kind)}
    return declared


def write_part(value: Any, directory: Path, name: str) -> Any:
    """Return `value` as JSON, with its arrays and long texts in files named after their place."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(directory / f"{name}.npy", value, allow_pickle=False)
        return {"array": f"{name}.npy"}
    if isinstance(value, str) and "\n" in value:
        (directory / f"{name}.txt").write_text(value, encoding="utf-8")
        return {"text": f"{name}.txt"}
    own = {
        key: write_part(getattr(value, field), directory, f"{name}.{key}")
        for field, key in _keys(type(value)).items()
    }
    if isinstance(value, Model):
        for lost in (
            vars(value).keys() - _keys(type(value)).keys() - {*dir(type(value))}
            if value.is_plugin
            else ()
        ):
            raise PluginError(
                f"The model {value.name!r} sets {lost}, which is no field and would not be saved. "
                "Declare it with field(init=False)."
            )
        return {"model": value.name, "fields": own}
    if part := stored_name(type(value)):
        return {"part": part, "fields": own}
    if type(value) in (list, tuple):
        items = [write_part(item, directory, f"{name}.{n}") for n, item in enumerate(value)]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, dict):
        return {"dict": write_part(list(map(list, value.items())), directory, name)}
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, str | int | float | None):
        raise PluginError(
            f"The model's field {name.partition('.')[2]} holds a {type(value).__name__} that "
            "cannot be saved without pickle. Keep numbers, text, arrays of these, lists and dicts."
        )
    return value


def read_part(stored: Any, directory: Path) -> Any:
    """Rebuild what `write_part` wrote."""
    if isinstance(stored, list):
        return [read_part(item, directory) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if "tuple" in stored:
        return tuple(read_part(stored["tuple"], directory))
    if "dict" in stored:
        return dict(read_part(stored["dict"], directory))
    if "text" in stored:
        return (directory / Path(stored["text"]).name).read_text(encoding="utf-8")
    if "array" in stored:
        # Copy-on-write pages are shared between workers, yet need no read-only kernels.
        return np.asarray(np.load(directory / Path(stored["array"]).name, mmap_mode="c"))
    kind = _model_class(stored) if "model" in stored else CLASSES[stored["part"]]
    field_of = {key: field for field, key in _keys(kind).items()}
    values = {field_of[key]: read_part(part, directory) for key, part in stored["fields"].items()}
    fitted = {field.name for field in fields(kind) if not field.init} if is_dataclass(kind) else ()
    part = kind(**{field: value for field, value in values.items() if field not in fitted})
    for field in values.keys() & fitted:
        object.__setattr__(part, field, values[field])
    return part


def _model_class(stored: dict[str, Any]) -> Any:
    """A folder holds only a model's name, which must be built in or installed as a model."""
    name = stored["model"]
    try:
        kind = model_class(name)
    except UsageError:
        raise PluginError(
            f"The folder holds the model {name!r}, which is not installed here. Install the "
            "package that provides it, or choose another: buyagain fit --out FOLDER --model NAME"
        ) from None
    if name not in MODELS and stored["fields"].keys() != set(_keys(kind).values()):
        raise PluginError(
            f"The folder holds the model {name!r} with other fields than the installed one has. "
            f"Install the version that wrote it, or run: buyagain fit --out FOLDER --model {name}"
        )
    return kind


def parts_within(value: Any) -> Iterator[Any]:
    """Yield a value and everything stored that it holds."""
    yield value
    inner = [getattr(value, field) for field in _keys(type(value))]
    inner += value.values() if isinstance(value, dict) else ()
    for part in value if type(value) in (list, tuple) else inner:
        yield from parts_within(part)
