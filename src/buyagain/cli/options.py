"""Flags: made from the library's groups of settings, filled from the file, and never ignored."""

import functools
from collections.abc import Callable, Collection
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from buyagain.errors import UsageError
from buyagain.keys import Key, built, is_group, keys_in
from buyagain.models.registry import model_names
from buyagain.workflows.settings_file import SettingsFile, as_texts

PANELS = {"Reading": "Reading", "Rules": "Rules", "Policy": "Who is listed"}


def flag(text: str, metavar: str | None = None, *names: str, default: str | bool = True) -> Any:
    """`default` says in words what applies without it."""
    return typer.Option(*names, help=text, metavar=metavar, show_default=default)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter that is a group of settings into flags, and fill it from them."""
    own = signature(command).parameters.values()
    groups = {one.name: one.annotation for one in own if is_group(one.annotation)}
    parts = (map(_parameter, keys_in(p.annotation)) if p.name in groups else [p] for p in own)
    flat = [one.replace(kind=one.KEYWORD_ONLY) for part in parts for one in part]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        values = {name: value for name, value in given.items() if value not in (None, [])}
        plain = {one.name: given[one.name] for one in own if one.name not in groups}
        command(**plain, **{name: built(group, values) for name, group in groups.items()})

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run


def _parameter(one: Key) -> Parameter:
    declared = typer.Argument(help=one.help, metavar=one.metavar, show_default=False)
    if one.flag != "":
        name = f"--{one.key}" + f"/--no-{one.key}" * (one.type in (bool, bool | None))
        text = one.help + " May be repeated." * one.is_list
        # Without a default of its own, the help would show the file's value, which may be a secret.
        declared = flag(text, one.metavar, one.flag or name, default=bool(one.default))
        declared.hidden, declared.rich_help_panel = not one.help, PANELS.get(one.group)
    kind, default = (list[str] | None, None) if one.is_list else (one.type, one.default)
    parameter = Parameter(one.field, Parameter.KEYWORD_ONLY, annotation=Annotated[kind, declared])
    return parameter if default is ... else parameter.replace(default=default)


def defaults_from(file: SettingsFile, command: Any, *names: str) -> dict[str, Any]:
    """Return the file as default values for a command's parameters, which flags override."""
    children = getattr(command, "commands", {})
    parameters = [one for own in (command, *children.values()) for one in own.params]
    file.check(names, map(key_of, parameters), children)
    if children:
        return {name: defaults_from(file, own, *names, name) for name, own in children.items()}
    values, defaults = file.values(*names), {}
    for one in command.params:
        if key_of(one) in values:
            texts = as_texts(values[key_of(one)])
            defaults[one.name] = texts if one.multiple or one.nargs == -1 else ",".join(texts)
    return defaults


def key_of(parameter: Any) -> str:
    name = "folder" if parameter.metavar == "MODEL" else parameter.opts[0]
    return str(name).lstrip("-").replace("_", "-")


def typed_keys(context: Any) -> set[str]:
    """Return the keys that were given as flags, and not by the file or by default."""
    source, own = context.get_parameter_source, context.command.params
    return {key_of(one) for one in own if getattr(source(one.name), "name", "") == "COMMANDLINE"}


def refuse(context: Any, keys: Collection[str], why: str) -> None:
    """Refuse flags that would have no effect. The file's keys may be meant for other uses."""
    for key in sorted(typed_keys(context).intersection(keys)):
        raise UsageError(f"{'--'[: len(key)]}{key} has no effect {why}. Leave it out.")


class ListingModels(TyperCommand):
    """Help that names the installed models. They are looked up only when it is shown."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for option in self.params:
            if option.name in ("model", "models"):
                option.help += f" Choose from: {', '.join(model_names())}."  # type: ignore[attr-defined]
        super().format_help(ctx, formatter)
