"""Read a list of customers, such as Shopify's customer export: consent, age, gender, features."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.formats import ColumnMapping, listed_names
from buyagain.ingest.formats.format import find_column
from buyagain.ingest.inference import SharedLookups, TableProfile
from buyagain.ingest.lines.ids import customer_ids, person_attributes, restore_integer_ids
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import Cells, coalesce, elementwise, is_missing, null_where
from buyagain.ingest.sources.table import RawTable
from buyagain.ledger.attributes import PREFIX
from buyagain.ledger.records import CONTACTS, stacked
from buyagain.output.frames import decoded

CHOSEN_AT = (
    "consent_updated_at|consent_at|consent_date|consent_time|consent_timestamp"
    "|marketing_updated_at|accepts_marketing_updated_at|as_of|updated_at"
)
FACTS = ("consent", "age", "gender")
_MOMENT = CONTACTS.field("at").type


def is_list_of_customers(mapping: ColumnMapping) -> bool:
    roles, missing = mapping.positions.keys(), mapping.missing
    return "customer" not in missing and "product" in missing and not roles & {"order", "quantity"}


def has_facts(table: RawTable, mapping: ColumnMapping, options: Options) -> bool:
    """Whether a list of customers tells anything that is kept."""
    roles = _positions(table, mapping, options)
    return any(role in FACTS or role.startswith(PREFIX) for role in roles)


def note_on_list(table: RawTable, mapping: ColumnMapping, options: Options) -> str:
    """Say that a list was read, and which of its columns were not."""
    used = _positions(table, mapping, options).values()
    unused = [name for place, name in enumerate(table.names) if name and place not in used]
    note = f"Read {table.label} as a list of customers."
    if unused:
        note += f" Not used: {listed_names(unused)}. To learn from any, fit with --features A,B."
    return note


def _positions(table: RawTable, mapping: ColumnMapping, options: Options) -> dict[str, int]:
    wanted = {*mapping.format.identity, "email", *FACTS}
    positions = {role: place for role, place in mapping.positions.items() if role in wanted}
    further = {"date": CHOSEN_AT} | {PREFIX + name: name for name in options.features}
    places = {role: find_column(names, table.names) for role, names in further.items()}
    return positions | {role: place for role, place in places.items() if place is not None}


def read_contacts(table: RawTable, mapping: ColumnMapping, options: Options) -> pa.Table:
    """Return CONTACTS: each person under every id but their address, or else under that."""
    positions = _positions(table, mapping, options)
    if not has_facts(table, mapping, options):  # then an unreadable date must be no error
        positions.pop("date", None)
    profile = TableProfile(
        table, replace(mapping, positions=positions), options, SharedLookups(options)
    )
    parts = [part for cells in list(profile.chunks(table)) for part in _contacts(cells, profile)]
    contacts = stacked([CONTACTS.empty_table(), *parts])
    return contacts.filter(contacts["person"].is_valid())


def _contacts(cells: Cells, profile: TableProfile) -> Iterator[pa.Table]:
    if "age" in cells:
        cells["age"] = profile.numbers.read(cells["age"])
    cells |= restore_integer_ids(cells, profile)
    facts = {name: decoded(column) for name, column in person_attributes(cells, profile).items()}
    facts |= {role: decoded(column) for role, column in cells.items() if role.startswith(PREFIX)}
    if "consent" in facts:
        facts["subscribed"] = facts.pop("consent")
    if "date" in cells:
        day = profile.dates.read(cells["date"])
        facts["at"] = pc.coalesce(_exact_moments(cells["date"]), day.cast(_MOMENT))
        facts["day"] = pc.add(day.cast(pa.int32()), pa.scalar(1, pa.int32())).cast(pa.date32())
    roles = [role for role in profile.format.identity if role in cells]
    ids = {role: customer_ids({role: cells[role], "row": cells["row"]}, profile) for role in roles}
    if "email" in ids and len(ids) > 1:
        others = coalesce([column for role, column in ids.items() if role != "email"])
        ids["email"] = null_where(ids["email"], ~is_missing({"id": others}, "id"))
    for column in ids.values():
        yield pa.table({"person": decoded(column), **facts})


def _exact_moments(written: pa.Array) -> pa.Array:
    """Read typed and ISO 8601 times to the second. One without a zone is taken as UTC."""

    def moment(text: str) -> datetime | None:
        with suppress(ValueError):
            found = datetime.fromisoformat(text)
            return found.replace(tzinfo=found.tzinfo or UTC)
        return None

    if not pa.types.is_dictionary(written.type):
        return written.cast(_MOMENT, safe=False)
    return elementwise(moment, _MOMENT)(written.dictionary).take(written.indices)
