"""Lists of customers, merged so that neither their order nor a repeat can undo a refusal."""

import time
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.choices import DAY_MICROSECONDS, UNDATED
from buyagain.ledger.people import places
from buyagain.ledger.records import CONTACTS, stacked, with_column

CHOICE = ["subscribed", "at", "day", "is_doubted"]
MOMENT = CONTACTS.field("at").type
# New rows have the digest of their list in this column. The stored table names the last so many.
LIST, REMEMBERED_LISTS = "list", 1_000


def lists_read(contacts: pa.Table) -> list[str]:
    return str((contacts.schema.metadata or {}).get(b"lists", b"").decode()).split()


def remembering(contacts: pa.Table, lists: Collection[str]) -> pa.Table:
    latest = [*dict.fromkeys(reversed(list(lists)))][:REMEMBERED_LISTS]
    return contacts.replace_schema_metadata({"lists": " ".join(reversed(latest))})


def merge_contacts(old: pa.Table, new: pa.Table, next_day: int, latest_yes: int = 0) -> pa.Table:
    """Return CONTACTS, with `has_moved` on the facts of those whose address has just changed.

    `next_day` follows the newest order, and `latest_yes` is that of a yes from any other source.
    A list that was read before gives no choice and no address, so a repeat changes nothing.
    """
    if not len(new):
        return old
    lists = [*lists_read(old), *lists_read(new)]
    if LIST in new.column_names:
        is_repeat = pc.is_in(new[LIST], pa.array(lists_read(old), pa.string()))
        lists += pc.unique(new[LIST]).drop_null().to_pylist()
        for name in ("email", "subscribed"):
            new = with_column(new, name, pc.if_else(is_repeat, None, new[name]))
        new = new.drop_columns(LIST)
    old = _without_ended_accounts(old, new)
    new = _doubted(new.filter(new["person"].is_valid()), old)
    facts = _facts(old, new)
    choices = _choices(stacked([old, _dated(new, old, next_day, latest_yes)]))
    return remembering(stacked([CONTACTS.empty_table(), facts, choices]), lists)


def _doubted(new: pa.Table, old: pa.Table) -> pa.Table:
    """Mark the times that lie ahead, or did when first read and are no less wrong now."""
    tomorrow = pa.scalar(time.time_ns() // 1000 + DAY_MICROSECONDS, MOMENT)
    doubted = old.filter(old["is_doubted"].fill_null(False))
    was_doubted = pc.equal(doubted["at"].take(places(new["person"], doubted["person"])), new["at"])
    marks = pc.greater(new["at"], tomorrow), was_doubted, new["is_doubted"]
    is_ahead, was_ahead, is_marked = (mark.fill_null(False) for mark in marks)
    return with_column(new, "is_doubted", pc.or_(pc.or_(is_ahead, was_ahead), is_marked))


def _dated(new: pa.Table, old: pa.Table, next_day: int, latest_yes: int) -> pa.Table:
    """Take a no without a sure date as newer than all that is known, however slow the clock."""
    yeses = stacked([old, new]).filter(
        pc.field("subscribed") & ~pc.field("is_doubted").isin([True])
    )
    latest = max(pc.max(yeses["at"].cast(pa.int64())).as_py() or 0, latest_yes)
    now = max(time.time_ns() // 1000, latest + 1, next_day * DAY_MICROSECONDS - 1)
    is_unsure, is_no = pc.or_(new["at"].is_null(), new["is_doubted"]), pc.invert(new["subscribed"])
    stamps = pc.if_else(
        is_no, pa.scalar(now, MOMENT), new["at"].fill_null(pa.scalar(UNDATED, MOMENT))
    )
    days = pc.if_else(is_no, now // DAY_MICROSECONDS + 1, max(next_day, 0)).cast(pa.int32())
    written = pc.add(pc.divide(new["at"].cast(pa.int64()), DAY_MICROSECONDS), 1).cast(pa.int32())
    written = pc.coalesce(new["day"], written.cast(pa.date32()))
    new = with_column(new, "day", pc.if_else(is_unsure, days.cast(pa.date32()), written))
    new = with_column(new, "at", pc.if_else(is_unsure, stamps, new["at"]))
    return with_column(new, "is_doubted", pc.and_not(new["is_doubted"], is_no))


def _choices(rows: pa.Table) -> pa.Table:
    """Keep the latest of each kind. A yes without a date keeps the day on which it first came."""
    rows = rows.filter(rows["subscribed"].is_valid())
    at, is_doubted = rows["at"].cast(pa.int64()), rows["is_doubted"].fill_null(False)
    rows = with_column(rows, "is_doubted", is_doubted)
    is_dated = pc.and_not(pc.not_equal(at, UNDATED), is_doubted)
    has_time = pc.not_equal(at, pc.multiply(pc.divide(at, DAY_MICROSECONDS), DAY_MICROSECONDS))
    rows = rows.append_column("is_dated", is_dated).append_column("has_time", has_time)
    keys = ["person", "email", "subscribed", "is_doubted", "is_dated", "has_time"]
    found = rows.group_by(keys, use_threads=False).aggregate(
        [("at", "max"), ("day", "max"), ("day", "min")]
    )
    day = pc.if_else(found["is_dated"], found["day_max"], found["day_min"])
    return found.select(keys[:4]).append_column("at", found["at_max"]).append_column("day", day)


def _facts(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return each person's newest facts. A row whose choice is outdated gives no address."""
    dated = stacked([old, new]).filter(
        ~pc.field("is_doubted").isin([True]) & pc.field("email").is_valid()
    )
    latest = dated.group_by("person").aggregate([("at", "max")])
    is_outdated = pc.less(new["at"], latest["at_max"].take(places(new["person"], latest["person"])))
    is_outdated = pc.and_(is_outdated.fill_null(False), new["shop_id"].is_null())
    new = with_column(new, "email", pc.if_else(is_outdated, None, new["email"]))
    known = old.take(places(pc.unique(old["person"]), old["person"]))
    rows = stacked([known, new]).drop_columns(CHOICE)
    others = rows.column_names[1:]
    last = rows.group_by("person", use_threads=False).aggregate([(name, "last") for name in others])
    last = last.rename_columns(rows.column_names).sort_by("person")
    before = known["email"].take(places(last["person"], known["person"]))
    return last.append_column("has_moved", pc.not_equal(last["email"], before))


def _without_ended_accounts(old: pa.Table, new: pa.Table) -> pa.Table:
    """End the consent of an address whose account was deleted, has another, or says yes no more."""
    now = new.take(places(old["shop_id"], new["shop_id"]))
    is_same = pc.equal(now["person"], old["person"]).fill_null(False)
    has_left = pc.and_not(now["shop_id"].is_valid(), is_same)
    silent = old["person"].filter(pc.and_(is_same, now["subscribed"].is_null()))
    left = old["person"].filter(has_left)
    # A no at the very time of a yes ends it, and any later yes stands.
    ending = pa.chunked_array([*silent.chunks, *left.chunks], pa.string())
    yeses = old.filter(pc.field("subscribed") & pc.field("person").isin(ending.combine_chunks()))
    noes = stacked([yeses.select(["person", "email", "at", "day"]), pa.table({"person": left})])
    noes = with_column(noes, "at", noes["at"].fill_null(pa.scalar(UNDATED, MOMENT)))
    noes = noes.append_column("subscribed", pa.repeat(False, len(noes)))
    return stacked([with_column(old, "shop_id", pc.if_else(has_left, None, old["shop_id"])), noes])


def shop_ids_of(people: pa.Table, contacts: pa.Table) -> pa.ChunkedArray:
    """Return a connected shop's number for each of some PEOPLE, or null."""
    accounts = contacts.filter(contacts["shop_id"].is_valid())
    rows = (places(people[name], accounts["person"]) for name in ("customer", "email"))
    return accounts["shop_id"].take(pc.coalesce(*rows))
