"""What orders say of each customer, and which of their addresses is the current one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.records import PEOPLE, day_numbers, stacked, with_column
from buyagain.numeric.arrays import IntArray
from buyagain.output.frames import decoded

Person = dict[str, Any]  # a row of PEOPLE

# A recency holds the day of an order, the last day of its source, and 21 bits that break ties.
_DAY, _SEEN = 1 << 42, 1 << 21
# In place of a source's last day, where no export of the same orders may bring an address back.
_SETTLED = _DAY - _SEEN


def recency(days: Any, seen: Any, tie_break: Any = 0) -> IntArray:
    """Return numbers that grow with the order's day, and then with how far its source reaches."""
    day, reach = (np.clip(np.asarray(own, np.int64), 0, 2**20) for own in (days, seen))
    return np.asarray(day * _DAY + reach * _SEEN + np.minimum(tie_break, _SEEN - 1))


def latest_values(facts: pa.Table, keys: Sequence[str], maxima: Sequence[str] = ()) -> pa.Table:
    """Return a row for each key, with every column's latest value by `as_of`, or its maximum.

    Within a day the lowest value wins, so row order does not matter.
    """
    names, maxima = facts.column_names, ["as_of", *maxima]
    values = [name for name in names if name not in (*keys, *maxima)]
    rows = facts.unify_dictionaries().group_by([*keys, *values])
    distinct = rows.aggregate([(name, "max") for name in maxima])
    distinct = distinct.rename_columns([*keys, *values, *maxima])
    plain = pa.table({name: decoded(distinct[name]) for name in names})
    plain = plain.sort_by([("as_of", "descending"), *((name, "ascending") for name in values)])
    wanted = [*((name, "first") for name in values), *((name, "max") for name in maxima)]
    latest = plain.group_by(keys, use_threads=False).aggregate(wanted)
    return latest.rename_columns([*keys, *values, *maxima]).select(names).sort_by(keys[0])


def latest_people(people: pa.Table, keys: Sequence[str] = ("customer", "email")) -> pa.Table:
    """Reduce some columns of PEOPLE to a row for each key. Within a day, no beats yes."""
    present = people.column_names
    keys, maxima = [key for key in keys if key in present], ["recency"] * ("recency" in present)
    if "consent" not in present:
        return latest_values(people, keys, maxima)
    days = pc.coalesce(*(people[name] for name in ("ticked_on", "as_of") if name in present))
    ticks = pc.add(
        pc.multiply(days.cast(pa.int32()), 2), pc.invert(people["consent"]).cast(pa.int32())
    )
    people = with_column(people.drop_columns("consent"), "ticked_on", ticks)
    found = latest_values(people, keys, [*maxima, "ticked_on"])
    ticks = found["ticked_on"]
    found = with_column(found, "consent", pc.equal(pc.bit_wise_and(ticks, 1), 0))
    return with_column(
        found, "ticked_on", pc.shift_right(ticks, 1).cast(pa.int32()).cast(pa.date32())
    )


def as_people(rows: pa.Table) -> pa.Table:
    """Return all the columns of PEOPLE and no others."""
    if rows.schema.names == PEOPLE.names:
        return rows
    return stacked([PEOPLE.empty_table(), rows]).select(PEOPLE.names)


def merge_people(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return one row a customer. `new` may have one for each address that their orders give."""
    if not len(new) or (not len(old) and len(pc.unique(new["customer"])) == len(new)):
        return new if len(new) else old
    both = stacked([old, new])
    merged = as_people(latest_people(both, ["customer"]))
    counts = both.group_by("customer").aggregate([("email", "count_distinct"), ("former", "count")])
    several = counts.filter((pc.field("email_count_distinct") > 1) | (pc.field("former_count") > 0))
    claims = defaultdict[str, list[Person]](list)
    for row in new.filter(pc.is_in(new["customer"], several["customer"])).to_pylist():
        claims[row["customer"]].append(row)
    ids = pa.array(claims, pa.string())
    known = {row["customer"]: row for row in old.filter(pc.is_in(old["customer"], ids)).to_pylist()}
    rows = merged.filter(pc.is_in(merged["customer"], ids)).to_pylist()
    return _replaced(
        merged, [_addressed(r, known.get(r["customer"]), claims[r["customer"]]) for r in rows]
    )


def addresses_of(person: Person) -> set[str]:
    return {*(person["former"] or "").split(), *filter(None, [person["email"]])}


def _addressed(merged: Person, old: Person | None, new: list[Person]) -> Person:
    """Choose the address of the newest order, as the newest source has it.

    A corrected export may reach no further than the last, so an address that was never seen wins
    a tie. Of two that nothing tells apart, neither is current. A tick box stays with its address.
    """
    known = addresses_of(old) if old else set()
    floor = _recency_of(old) // _SEEN * _SEEN if old and known else -1
    is_settled = floor % _DAY == _SETTLED

    def rank(row: Person) -> tuple[int, bool, int]:
        return _recency_of(row) // _SEEN, row["email"] not in known, _recency_of(row)

    def is_news(row: Person) -> bool:
        if row["email"] in known:
            return _recency_of(row) >= floor + _SEEN
        return _recency_of(row) >= floor - _SETTLED * is_settled

    news = sorted((row for row in new if row["email"] and is_news(row)), key=rank, reverse=True)
    current = news[0] if news else old or {"email": None, "recency": None}
    email = current["email"]
    if news and any(rank(row) == rank(current) and row["email"] != email for row in news):
        email = None
    rows = [*filter(None, [old]), *new]
    ticks = [row for row in rows if row["consent"] is not None and row["email"] in (email, None)]
    tick = max(ticks, key=lambda r: (r["ticked_on"] or r["as_of"], not r["consent"]), default={})
    former = " ".join(sorted(set().union(*map(addresses_of, rows)) - {email})) or None
    chosen = {"email": email, "recency": current["recency"], "former": former}
    return merged | chosen | {name: tick.get(name) for name in ("consent", "ticked_on")}


def _recency_of(person: Person) -> int:
    """Formats 1 and 2 kept none, and a list's address may stand where no order had one."""
    if person["recency"] is not None:
        return int(person["recency"])
    days = day_numbers(pa.array([person["as_of"]], pa.date32()).fill_null(0))
    return int(recency(days, 0)[0]) + _SETTLED


def with_contacts(people: pa.Table, contacts: pa.Table) -> pa.Table:
    """Return PEOPLE with the age and gender that their contact gives, and any new address.

    A contact that `has_moved` back to an earlier address may come from an old list, so then
    neither address is current.
    """
    own = contacts.take(
        pc.coalesce(*(places(people["customer"], contacts[n]) for n in ("person", "email")))
    )
    for name in ("age", "gender"):
        people = with_column(people, name, pc.coalesce(own[name], people[name]))
    had_none = pc.and_(people["email"].is_null(), people["former"].is_null())
    people = with_column(people, "email", pc.if_else(had_none, own["email"], people["email"]))
    differs = pc.not_equal(own["email"], people["email"].fill_null("")).fill_null(False)
    moved = []
    for row, listed in zip(*(t.filter(differs).to_pylist() for t in (people, own)), strict=True):
        is_new = listed["email"] not in addresses_of(row)
        if is_new or listed.get("has_moved"):
            former, settled = (
                " ".join(sorted(addresses_of(row))),
                _recency_of(row) // _DAY * _DAY + _SETTLED,
            )
            row |= {
                "email": listed["email"] if is_new else None,
                "former": former,
                "recency": settled,
            }
            moved.append(row | {"consent": None, "ticked_on": None})
    return _replaced(people, moved)


def _replaced(people: pa.Table, rows: list[Person]) -> pa.Table:
    if not rows:
        return people
    both = stacked([pa.Table.from_pylist(rows, PEOPLE), people])
    return both.take(places(people["customer"], both["customer"]))


def places(keys: pa.ChunkedArray, among: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return each key's first row, or null."""
    return pc.index_in(keys, among.combine_chunks(), skip_nulls=True)
