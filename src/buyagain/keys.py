"""A setting is declared once, as a dataclass's field, and is then a key of the file and a flag.

A group of settings is such a dataclass. It may hold other groups, and `Annotated[Group, names]`
stands for some of its fields alone.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import Field, field, fields, is_dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin

DATABASE = "PostgreSQL for the live state. Also BUYAGAIN_DATABASE."


class Key(NamedTuple):
    field: str
    type: Any
    default: Any  # ... if it must be given
    group: str
    key: str
    help: str
    metavar: str | None  # FILE, MODEL and ORDERS name paths
    flag: str | None  # unless it is the key. "" makes it an argument

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is Collection


def key(
    default: Any, help: str, metavar: str | None = None, name: str = "", flag: str | None = None
) -> Any:
    """`name` is the key, unless that is the field's name with dashes."""
    return field(default=default, metadata={Key: (name, help, metavar, flag)})


def is_group(kind: Any) -> bool:
    return is_dataclass(get_args(kind)[0] if get_origin(kind) is Annotated else kind)


def _parts(group: Any) -> tuple[Any, list["Field[Any]"]]:
    kind, only = get_args(group) if get_origin(group) else (group, None)
    return kind, [one for one in fields(kind) if only is None or one.name in only]


def keys_in(group: Any) -> Iterator[Key]:
    kind, own = _parts(group)
    for one in own:
        if is_group(one.type):
            yield from keys_in(one.type)
        elif Key in one.metadata:
            name, *about = one.metadata[Key]
            yield Key(
                one.name,
                one.type,
                one.default,
                kind.__name__,
                name or one.name.replace("_", "-"),
                *about,
            )


def keys_of(*groups: Any) -> set[str]:
    """Return the keys of some groups. Text among them names further keys."""
    names = (
        own.split() if isinstance(own, str) else [k.key for k in keys_in(own)] for own in groups
    )
    return {name for own in names for name in own}


def built(group: Any, values: Mapping[str, Any]) -> Any:
    """Make a group from values by field. Those that are missing take their defaults."""
    kind, own = _parts(group)
    inner = {one.name: built(one.type, values) for one in own if is_group(one.type)}
    return kind(
        **{one.name: values[one.name] for one in own if Key in one.metadata and one.name in values}
        | inner
    )
