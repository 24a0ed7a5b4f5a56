"""Settings from one TOML file, so that a nightly run is one short line."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from buyagain.errors import UsageError

DEFAULT_FILE = Path("buyagain.toml")
# These write the file and run on it, and have no settings in it.
ABOUT_THE_FILE = ("init", "nightly")


def settings_file(context: Any) -> Path:
    """Return the file that --config names, or else the usual one, whether or not it exists."""
    return Path(context.find_root().params["config"] or DEFAULT_FILE)


def defaults_from(path: Path, command: Any) -> dict[str, Any]:
    """Return the file as default values for the commands' parameters, which flags override.

    A key is a flag without its dashes, `orders` for ORDERS, or `folder` for MODEL. At the top it
    serves every command that has it; in a table such as [fit], that command alone.
    """
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {path}: {error}.") from None
    return _defaults(command, settings, {}, str(path))


def _defaults(
    command: Any, own: Mapping[str, Any], inherited: Mapping[str, Any], place: str
) -> dict[str, Any]:
    children = _children(command)
    tables = {key: value for key, value in own.items() if key in children and type(value) is dict}
    values = {key.replace("_", "-"): value for key, value in own.items() if key not in tables}
    known = {_key(parameter) for parameter in _parameters(command)}
    for key in sorted(values.keys() - known):
        raise UsageError(f"{place} sets {key!r}, which is not among: {', '.join(sorted(known))}.")
    values = {**inherited, **values}
    if children:
        return {
            name: _defaults(child, tables.get(name, {}), values, f"{place} [{name}]")
            for name, child in children.items()
        }
    given = [parameter for parameter in command.params if _key(parameter) in values]
    return {parameter.name: _as_typed(values[_key(parameter)], parameter) for parameter in given}


def _children(command: Any) -> dict[str, Any]:
    children = getattr(command, "commands", {})
    return {name: child for name, child in children.items() if name not in ABOUT_THE_FILE}


def _parameters(command: Any) -> Iterator[Any]:
    if not hasattr(command, "commands"):
        yield from command.params
    for child in _children(command).values():
        yield from _parameters(child)


def _key(parameter: Any) -> str:
    if (parameter.metavar or parameter.name).upper() == "MODEL" and parameter.required:
        return "folder"
    return str(max(parameter.opts, key=len)).lstrip("-").replace("_", "-")


def _as_typed(value: Any, parameter: Any) -> Any:
    """Return a value as it would have been typed, so that it is checked in the same way."""
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    return items if parameter.multiple or parameter.nargs == -1 else ",".join(items)
