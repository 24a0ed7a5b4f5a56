"""Read a list of customers, such as Shopify's customer export: consent, age and gender."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.frames import decoded
from buyagain.ingest.cells import Cells, coalesce, elementwise, is_missing, null_where
from buyagain.ingest.formats import ColumnMapping
from buyagain.ingest.formats.format import find_column
from buyagain.ingest.ids import customer_ids, person_attributes, restore_integer_ids
from buyagain.ingest.inference import SharedLookups, TableProfile
from buyagain.ingest.options import Options
from buyagain.ingest.sources.table import RawTable
from buyagain.ledger.records import CONTACTS, stacked

CHOSEN_AT = (
    "consent_updated_at|consent_at|consent_date|consent_time|consent_timestamp"
    "|marketing_updated_at|accepts_marketing_updated_at|as_of|updated_at"
)
_MOMENT = CONTACTS.field("at").type


def is_list_of_customers(mapping: ColumnMapping) -> bool:
    roles, missing = mapping.positions.keys(), mapping.missing
    if "customer" in missing or "product" not in missing or roles & {"order", "quantity"}:
        return False
    return bool(roles & {"age", "gender", "consent"})


def read_contacts(table: RawTable, mapping: ColumnMapping, options: Options) -> pa.Table:
    """Return CONTACTS: each person under every id but their address, or else under that."""
    wanted = {*mapping.format.identity, "email", "consent", "age", "gender"}
    positions = {role: place for role, place in mapping.positions.items() if role in wanted}
    if (place := find_column(CHOSEN_AT, table.names)) is not None:
        positions["date"] = place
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
