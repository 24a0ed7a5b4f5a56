"""The kinds of export that are recognised. A new one is a module here that defines FORMAT."""

import importlib
import pkgutil
import re
from dataclasses import dataclass, field, replace

from buyagain.errors import DataError, UsageError
from buyagain.ingest.formats.format import Format, assign_columns, find_column
from buyagain.ingest.options import Options
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.output.terminal import printable

_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
FORMATS: dict[str, Format] = {m.FORMAT.name: m.FORMAT for m in _MODULES if hasattr(m, "FORMAT")}

_NAMES_SHOWN = 20
_KNOWN = {
    normalize_name(name)
    for format in FORMATS.values()
    for choices in (*format.signature, *format.columns.values())
    for name in choices.split("|")
}
# The roles that a flag replaces, beside its own.
_REPLACED = {
    "status": ("payment_status", "status_or_region"),
    "amount": ("total",),
    "customer": ("customer_name",),
    "product": ("listing",),
}

# Parts of normalized names that suggest a role, for columns that no format declares.
_QUANTITY = r"quanti[td]|qty|cantidad|menge|anzahl|aantal|^(qt[dea]|cant|stk|stuck|pcs|pieces)$"
_QUANTITY += r"|units|unidades|stuckzahl|^(item|product)?count$"
_NOT_BOUGHT = r"refund|return|retour|cancel|stock|lager|avail|hand|inventor|remain|left|^(min|max)"
_NOT_BOUGHT += r"|price|preis|precio|(per|in)(pack|case|box|unit)|measure|einheit"
_ORDERED = r"order|purchas|sold|bought|bestel|comprad|vendid|pedid|command|ordinat"
_EMAIL = r"email|correo|courriel"
_NOT_THE_BUYERS = r"(?i)sell|sales|staff|vend|shop|store|market|accept|consent|opt|sent|subscri"
_HINTS = {
    "status": r"status|statut|cancel|refund|storn",
    "amount": r"price|amount|cost|total|preis|precio|preco|prix|prezzo|prijs",
}


def known_names(options: Options) -> set[str]:
    return _KNOWN | set(map(normalize_name, [*options.learned.columns.values(), *options.features]))


@dataclass
class ColumnMapping:
    """A table's format, and the position of the column that fills each role."""

    format: Format
    positions: dict[str, int]
    # Options that name a column which the table lacks.
    not_found: dict[str, str]
    # For a role that has no column, the unused columns that might be meant.
    candidates: dict[str, list[str]] = field(default_factory=dict)

    @property
    def missing(self) -> list[str]:
        needs = {
            "customer": self.format.identity,
            "product": ("product", "name", "items"),
            "date": ("date",),
        }
        return [need for need, roles in needs.items() if not self.positions.keys() & set(roles)]

    def error(self, table: RawTable) -> DataError:
        """Say why a table cannot be read as orders."""
        if not any(table.names):
            return DataError(f"{table.label} is empty. It needs a header and a row per order line.")
        columns = describe_columns(table)
        for role, name in self.not_found.items():
            return DataError(
                f"{table.label} has no column {name!r}, given as --{role}-column. {columns}"
            )
        flags = " and ".join(f"--{need}-column NAME" for need in self.missing)
        fix = self.format.no_customer_advice if self.missing == ["customer"] else f"Add {flags}."
        if self.format.verbatim and self.missing in (["product"], ["customer", "date"]):
            fix += (
                " If the rest is in a second table, give both, with the --order-column they share."
            )
        lacking = " or the ".join(self.missing)
        return DataError(f"{table.label} has no column for the {lacking}. {fix} {columns}")


def describe_columns(table: RawTable) -> str:
    return f"Its columns are: {listed_names(table.names)}."


def listed_names(names: list[str]) -> str:
    names = [printable(name[:40]) for name in names if name]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"{', '.join(names[:_NAMES_SHOWN])}{more}"


def recognise(names: list[str], options: Options) -> ColumnMapping:
    """Match a table's columns to a format, letting the user's choices go first."""
    if options.format is None:
        fitting = (format for format in FORMATS.values() if format.fits(names))
        format = max(fitting, key=lambda format: len(format.signature))
    elif (format := FORMATS.get(options.format.lower())) is None:  # type: ignore[assignment]
        raise UsageError(f"{options.format!r} is not a format. Choose from {', '.join(FORMATS)}.")

    chosen, not_found = {}, {}
    choices = _remembered_columns(names, options) | options.columns
    for role, name in choices.items():
        position = names.index(name) if name in names else find_column(name.replace("|", ""), names)
        if name and position is not None:
            chosen[role] = position
        elif name:
            not_found[role] = name
    if "customer" in chosen:
        # An address chosen by name is still an address in a shop's export.
        is_email = not format.verbatim and "mail" in normalize_name(names[chosen["customer"]])
        if is_email:
            chosen["email"] = chosen.pop("customer")
        format = replace(format, identity=("email" if is_email else "customer",))
    decided = {*choices, *(r for role in choices for r in _REPLACED.get(role, ()))}
    usual = {role: names for role, names in format.columns.items() if role not in decided}
    positions = assign_columns(usual, names, chosen)
    if "instant" in positions:
        instant = positions.pop("instant")
        if options.timezone and "date" not in chosen:
            positions["date"] = instant
    if not positions.keys() & {*format.identity} and "customer" not in choices:
        addresses = [at for at, name in enumerate(names) if re.search(_EMAIL, normalize_name(name))]
        if len(addresses) == 1 and not re.search(_NOT_THE_BUYERS, names[addresses[0]]):
            positions["email"] = addresses[0]
    if "customer_name" in positions:
        # Two people may have one name, so it serves only where nothing else does.
        role = "buyer_name" if positions.keys() & set(format.identity) else "customer"
        positions.setdefault(role, positions.pop("customer_name"))
    if format.verbatim and not format.adjust and "total" in positions:
        # Beside order ids and prices, a bare total may well be the whole order's.
        total = positions.pop("total")
        if not {"order", "price"} <= positions.keys():
            positions.setdefault("amount", total)
    mapping = ColumnMapping(format, positions, not_found)
    _consider_unused_columns(mapping, names, decided)
    return mapping


def _remembered_columns(names: list[str], options: Options) -> dict[str, str]:
    """Return those of the user's earlier choices that this table has the columns for."""
    chosen = options.learned.columns
    found = {role: name for role, name in chosen.items() if not name or name in names}
    if found.get("customer") == "" and not any("mail" in name.lower() for name in names):
        del found["customer"]
    return found


def _consider_unused_columns(mapping: ColumnMapping, names: list[str], decided: set[str]) -> None:
    """Take the one column that can only be the quantity, and list those that might fill a role."""
    positions = mapping.positions
    unused = {at: normalize_name(n) for at, n in enumerate(names) if at not in positions.values()}
    filled = decided | positions.keys()
    if not filled & {"quantity", "items"}:
        counts = [at for at, name in unused.items() if re.search(_QUANTITY, name)]
        # Beside order ids, a total may well be the whole order's.
        others = _NOT_BOUGHT + "|total" * ("order" in positions)
        likely = [at for at in counts if not re.search(others, unused[at])]
        likely = [at for at in likely if re.search(_ORDERED, unused[at])] or likely
        if len(likely) == 1:
            positions["quantity"] = likely[0]
        elif likely:
            mapping.candidates["ambiguous quantity"] = [names[at] for at in likely]
        elif counts or mapping.format.verbatim:
            # Beside a price, "amount" is how many to some people.
            amount = [positions["amount"]] if {"amount", "price"} <= positions.keys() else []
            listed = counts or [*amount, *unused]
            mapping.candidates["quantity"] = [names[at] for at in listed if names[at]]
    for role, alike in {"status": {"payment_status"}, "amount": {"price", "total"}}.items():
        if mapping.format.verbatim and not filled & {role, *alike}:
            found = [at for at, name in unused.items() if re.search(_HINTS[role], name)]
            mapping.candidates[role] = [names[at] for at in found if at not in positions.values()]
