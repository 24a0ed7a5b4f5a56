"""Read a list of customers, such as Shopify's customer export: consent, age, gender, features."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import zone_named
from buyagain.ingest.customers import consent
from buyagain.ingest.formats import ColumnMapping, listed_names
from buyagain.ingest.formats.format import find_column
from buyagain.ingest.inference import SharedLookups, TableProfile
from buyagain.ingest.lines.ids import customer_ids, person_attributes, restore_integer_ids
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import (
    Cells,
    coalesce,
    elementwise,
    is_missing,
    no_rows,
    null_where,
    to_mask,
)
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.ledger.attributes import PREFIX
from buyagain.ledger.contacts import LIST, MOMENT
from buyagain.ledger.records import CONTACTS, stacked
from buyagain.output.frames import decoded

CHOSEN_AT = (
    "consent_updated_at|consent_at|consent_date|consent_time|consent_timestamp"
    "|email_marketing_consent_timestamp|email_marketing_consent_updated_at|marketing_updated_at"
    "|accepts_marketing_updated_at"
)
# These move with any change to a row. They can date a no, but would make an old yes look new.
CHANGED_AT = "as_of|updated_at"
FACTS = ("age", "gender")
ANSWER, OTHER = "answer ", "other "  # roles begin so for columns of consent, and for the rest


def is_list_of_customers(table: RawTable, mapping: ColumnMapping) -> bool:
    roles, missing = mapping.positions.keys(), mapping.missing
    is_plain = "product" in missing and not roles & {"order", "quantity"}
    return "customer" not in missing and (
        is_plain or (consent.may_hold_refusals(table) and "quantity" not in roles)
    )


def has_only_a_job_title(table: RawTable, mapping: ColumnMapping) -> bool:
    """An e-mail tool's export has a title and a date too, and is no table of orders."""
    roles = mapping.positions
    is_title = "name" in roles and normalize_name(table.names[roles["name"]]) == "title"
    is_sale = roles.keys() & {"product", "order", "quantity", "amount", "price"}
    return is_title and not is_sale and consent.may_hold_refusals(table)


def has_facts(table: RawTable, mapping: ColumnMapping, options: Options) -> bool:
    """Whether a list's header shows that it tells something that is kept."""
    roles = _positions(table, mapping, options)
    return consent.may_hold_refusals(table) or any(
        r in FACTS or r.startswith(PREFIX) for r in roles
    )


def note_on_list(
    table: RawTable, mapping: ColumnMapping, options: Options, contacts: pa.Table
) -> str:
    """Say that a list was read, and which of its columns were not."""
    others = [
        table.names[at]
        for role, at in _positions(table, mapping, options).items()
        if role.startswith(OTHER)
    ]
    note = f"Read {table.label} as a list of customers."
    if refusing := pc.count_distinct(contacts.filter(~pc.field("subscribed"))["person"]).as_py():
        note += f" It has a no, or what may be one, for {refusing:,} of them."
    if unused := [name for name in others if name and not consent.is_refusal(name)]:
        note += f" Not used: {listed_names(unused)}. To learn from any, fit with --features A,B."
    return note


def _positions(table: RawTable, mapping: ColumnMapping, options: Options) -> dict[str, int]:
    wanted, names = {*mapping.format.identity, "email", *FACTS}, table.names
    positions = {role: place for role, place in mapping.positions.items() if role in wanted}
    further = {PREFIX + name: name for name in options.features}
    if any(map(consent.is_consent, names)):  # else an unreadable date must be no error
        further["date"] = f"{CHOSEN_AT}|{CHANGED_AT}"
    places = {role: find_column(choices, names) for role, choices in further.items()}
    positions |= {role: place for role, place in places.items() if place is not None}
    for place, name in enumerate(names):
        if consent.is_consent(name) or place not in positions.values():
            positions[f"{ANSWER if consent.is_consent(name) else OTHER}{place}"] = place
    return positions


def read_contacts(table: RawTable, mapping: ColumnMapping, options: Options) -> pa.Table:
    """Return CONTACTS: each person under every id but their address, or else under that."""
    mapping = replace(mapping, positions=_positions(table, mapping, options), candidates={})
    profile = TableProfile(table, mapping, options, SharedLookups(options))
    parts = [part for cells in list(profile.chunks(table)) for part in _contacts(cells, profile)]
    contacts = stacked([CONTACTS.empty_table(), *parts])
    contacts = contacts.filter(contacts["person"].is_valid())
    return contacts.append_column(LIST, pa.repeat(_digest(contacts), len(contacts)))


def _digest(contacts: pa.Table) -> str:
    """Name what a list says, however it was sorted and saved."""
    cells = (contacts[name].cast(pa.string()) for name in ("person", "email", "subscribed", "at"))
    rows = (
        pc.binary_join_element_wise(*cells, "\0", null_handling="replace").combine_chunks().sort()
    )
    return hashlib.sha256("\n".join(rows.to_pylist()).encode()).hexdigest()[:16]


def _contacts(cells: Cells, profile: TableProfile) -> Iterator[pa.Table]:
    if "age" in cells:
        cells["age"] = profile.numbers.read(cells["age"])
    cells |= restore_integer_ids(cells, profile)
    facts = {name: decoded(column) for name, column in person_attributes(cells, profile).items()}
    facts |= {role: decoded(column) for role, column in cells.items() if role.startswith(PREFIX)}
    facts |= _choices(cells, profile)
    roles = [role for role in profile.format.identity if role in cells]
    ids = {role: customer_ids({role: cells[role], "row": cells["row"]}, profile) for role in roles}
    if "email" in ids and len(ids) > 1:
        others = coalesce([column for role, column in ids.items() if role != "email"])
        ids["email"] = null_where(ids["email"], ~is_missing({"id": others}, "id"))
    for column in ids.values():
        yield pa.table({"person": decoded(column), **facts})


def _choices(cells: Cells, profile: TableProfile) -> Cells:
    """A no in any column stands. The list's date is that of its consent, not of other refusals."""
    columns, is_yes, is_no = profile.report.columns, no_rows(cells), no_rows(cells)
    for role in (role for role in columns if role.startswith(ANSWER)):
        said = consent.answers(cells, role)
        is_yes, is_no = is_yes | to_mask(said), is_no | to_mask(pc.invert(said))
    others = {role: name for role, name in columns.items() if role.startswith((OTHER, PREFIX))}
    is_undated = consent.refusals(cells, others) & ~is_no
    if consent.is_refusal(PurePath(profile.report.label).stem) and not any(
        consent.is_consent(name) or consent.is_refusal(name) for name in columns.values()
    ):
        is_undated[:] = True
    is_no |= is_undated
    found = {"subscribed": pa.array(~is_no, mask=~(is_yes | is_no))}
    if "date" in cells:
        if find_column(CHANGED_AT, [columns["date"]]) is not None:
            is_undated |= ~is_no
        day = null_where(profile.dates.read(cells["date"]), is_undated)
        moments = _exact_moments(cells["date"], profile.options.timezone)
        found["at"] = null_where(pc.coalesce(moments, day.cast(MOMENT)), to_mask(day.is_null()))
        found["day"] = pc.add(day.cast(pa.int32()), pa.scalar(1, pa.int32())).cast(pa.date32())
    return found


def _exact_moments(written: pa.Array, timezone: str | None) -> pa.Array:
    """Read typed and ISO 8601 times. One without a zone is the shop's, or else UTC."""

    def moment(text: str) -> datetime | None:
        with suppress(ValueError):
            found = datetime.fromisoformat(text)
            if found.tzinfo or found.time() != time.min:
                return found.replace(tzinfo=found.tzinfo or zone_named(timezone or "UTC"))
        return None

    if not pa.types.is_dictionary(written.type):
        return written.cast(MOMENT, safe=False)
    return elementwise(moment, MOMENT)(written.dictionary).take(written.indices)
