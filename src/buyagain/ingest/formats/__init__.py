"""The kinds of export that are recognised. A new one is a module here that defines FORMAT."""

import importlib
import pkgutil
from dataclasses import dataclass, replace

from buyagain.errors import DataError, UsageError
from buyagain.ingest.formats.format import Format, place_of, places_of
from buyagain.ingest.options import Options
from buyagain.ingest.sources.table import RawTable, key
from buyagain.terminal import printable

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
FORMATS: dict[str, Format] = {m.FORMAT.name: m.FORMAT for m in _MODULES if hasattr(m, "FORMAT")}

_NAMES_SHOWN = 20
_KNOWN = {
    key(name)
    for format in FORMATS.values()
    for choices in (*format.signature, *format.columns.values())
    for name in choices.split("|")
}


def known_names(options: Options) -> set[str]:
    return _KNOWN | set(map(key, options.columns.values()))


@dataclass
class ColumnMapping:
    """A table's format, and the place of the column that fills each role."""

    format: Format
    places: dict[str, int]
    # Options that name a column which the table lacks.
    unmet: dict[str, str]

    @property
    def missing(self) -> list[str]:
        needs = {
            "customer": self.format.identity,
            "product": ("product", "name", "items"),
            "date": ("date",),
        }
        return [need for need, roles in needs.items() if not self.places.keys() & set(roles)]

    def error(self, table: RawTable) -> DataError:
        """Say why a table cannot be read as orders."""
        if not any(table.names):
            return DataError(f"{table.label} is empty. It needs a header and a row per order line.")
        columns = columns_of(table)
        for role, name in self.unmet.items():
            return DataError(
                f"{table.label} has no column {name!r}, given as --{role}-column. {columns}"
            )
        flags = " and ".join(f"--{need}-column NAME" for need in self.missing)
        fix = self.format.no_customer if self.missing == ["customer"] else f"Add {flags}."
        lacking = " or the ".join(self.missing)
        return DataError(f"{table.label} has no column for the {lacking}. {fix} {columns}")


def columns_of(table: RawTable) -> str:
    names = [printable(name[:40]) for name in table.names if name]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"Its columns are: {', '.join(names[:_NAMES_SHOWN])}{more}."


def recognise(names: list[str], options: Options) -> ColumnMapping:
    """Match a table's columns to a format, letting the user's choices go first."""
    if options.format is None:
        fitting = (format for format in FORMATS.values() if format.fits(names))
        format = max(fitting, key=lambda format: len(format.signature))
    elif (format := FORMATS.get(options.format.lower())) is None:  # type: ignore[assignment]
        raise UsageError(f"{options.format!r} is not a format. Choose from {', '.join(FORMATS)}.")

    chosen, unmet = {}, {}
    for role, name in options.columns.items():
        place = names.index(name) if name in names else place_of(name.replace("|", ""), names)
        if name and place is not None:
            chosen[role] = place
        elif name:
            unmet[role] = name
    if "customer" in chosen:
        # An address chosen by name is still an address in a shop's export.
        is_email = not format.verbatim and "mail" in key(names[chosen["customer"]])
        if is_email:
            chosen["email"] = chosen.pop("customer")
        format = replace(format, identity=("email" if is_email else "customer",))
    usual = {role: names for role, names in format.columns.items() if role not in options.columns}
    places = places_of(usual, names, chosen)
    if "instant" in places:
        instant = places.pop("instant")
        if options.timezone and "date" not in chosen:
            places["date"] = instant
    return ColumnMapping(format, places, unmet)
