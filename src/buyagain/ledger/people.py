"""What is known of people: facts from their orders, and contacts, who hold consent."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.records import PEOPLE, stacked, with_column
from buyagain.ledger.spelling import lower_cased
from buyagain.output.frames import decoded

CHOICE = ["person", "subscribed", "at", "day"]
BEFORE_ANY_CHOICE = datetime.fromtimestamp(0, UTC)


def merge_people(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return one row a customer, with the latest known value of each fact."""
    return latest_values(stacked([PEOPLE.empty_table(), old, new]).select(PEOPLE.names))


def latest_values(facts: pa.Table) -> pa.Table:
    """Return, for each value of the first column, every column's latest value by `as_of`.

    Within a day the lowest value wins, so row order does not matter and a refusal beats a consent.
    """
    key, *others = names = facts.column_names
    values = [name for name in others if name != "as_of"]
    distinct = facts.unify_dictionaries().group_by([key, *values]).aggregate([("as_of", "max")])
    distinct = distinct.rename_columns({"as_of_max": "as_of"})
    plain = pa.table({name: decoded(distinct[name]) for name in names})
    plain = plain.sort_by([("as_of", "descending"), *((name, "ascending") for name in values)])
    latest = plain.group_by(key, use_threads=False).aggregate([(n, "first") for n in others])
    return latest.rename_columns(names).sort_by(key)


def merge_contacts(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return one row a person, with their latest choice and the newest of each other fact.

    A list that does not date its choices makes one only where it differs from the last list, so
    giving a list again changes nothing. Its yes cannot undo a no from a later list or, being
    the first that is heard, an unsubscription from anywhere else.
    """
    if not len(new):
        return old
    old, new = _without_ended_accounts(old, new), new.filter(new["person"].is_valid())
    before = old.take(_places(new["person"], old["person"]))
    is_newer = pc.greater_equal(new["day"], before["day"]).fill_null(False)
    is_news = pc.or_(is_newer, pc.invert(new["subscribed"]))
    repeats = pc.equal(new["subscribed"], before["subscribed"]).fill_null(False)
    now, long_ago = (pa.scalar(t, new["at"].type) for t in (datetime.now(UTC), BEFORE_ANY_CHOICE))
    guessed = pc.if_else(repeats, before["at"], pc.if_else(is_news, now, long_ago))
    both = stacked([old, with_column(new, "at", pc.coalesce(new["at"], guessed))])

    choices = both.select(CHOICE).filter(both["subscribed"].is_valid())
    # At the same moment, a no beats a yes.
    choices = choices.sort_by(
        [("at", "ascending"), ("subscribed", "descending"), ("day", "ascending")]
    )
    return _last_values(stacked([both.drop_columns(CHOICE[1:]), choices])).select(both.column_names)


def _without_ended_accounts(old: pa.Table, new: pa.Table) -> pa.Table:
    """End the consent of an address whose account was deleted, has another, or says yes no more."""
    now = new.take(_places(old["shop_id"], new["shop_id"]))
    is_same = pc.equal(now["person"], old["person"]).fill_null(False)
    has_left = pc.and_not(now["shop_id"].is_valid(), is_same)
    is_silent = pc.and_(pc.and_(is_same, now["subscribed"].is_null()), old["subscribed"])
    ended = pc.or_(has_left, is_silent.fill_null(False))
    long_ago = pa.scalar(BEFORE_ANY_CHOICE, old["at"].type)
    old = with_column(old, "subscribed", pc.if_else(ended, False, old["subscribed"]))
    old = with_column(old, "at", pc.if_else(ended, old["at"].fill_null(long_ago), old["at"]))
    return with_column(old, "shop_id", pc.if_else(has_left, None, old["shop_id"]))


def _places(keys: pa.ChunkedArray, among: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.index_in(keys, among.combine_chunks(), skip_nulls=True)


def _last_values(rows: pa.Table) -> pa.Table:
    others = rows.column_names[1:]
    last = rows.group_by("person", use_threads=False).aggregate([(name, "last") for name in others])
    return last.rename_columns(rows.column_names).sort_by("person")


def with_contacts(people: pa.Table, contacts: pa.Table) -> pa.Table:
    """Return PEOPLE with the address, age and gender that their contact gives, where it does."""
    places = (_places(people["customer"], contacts[name]) for name in ("person", "email"))
    own = contacts.take(pc.coalesce(*places))
    for name in ("email", "age", "gender"):
        people = with_column(people, name, pc.coalesce(own[name], people[name]))
    return people


def shop_ids_of(people: pa.Table, contacts: pa.Table) -> pa.ChunkedArray:
    """Return a connected shop's number for each of some PEOPLE, or null."""
    accounts = contacts.filter(contacts["shop_id"].is_valid())
    places = (_places(people[name], accounts["person"]) for name in ("customer", "email"))
    return accounts["shop_id"].take(pc.coalesce(*places))


def consent_of(people: pa.Table, contacts: pa.Table) -> pa.Table:
    """Return `consent` and `unsubscribed` for each of some PEOPLE.

    Their latest choice under their id or their address decides. Without one, or where an order
    since a subscription had the box unticked, the last order's tick box does, unless a
    connected shop tells their choice as it stands.
    """
    choices = contacts.filter(contacts["subscribed"].is_valid())
    choices = choices.sort_by([("at", "descending"), ("subscribed", "ascending")])
    keys = people["customer"], lower_cased(people["customer"]), people["email"]
    places = (_places(key, choices[name]) for key in keys for name in ("person", "email"))
    latest = choices.take(pc.min_element_wise(*places))
    unsubscribed = pc.invert(latest["subscribed"]).fill_null(False)
    ordered_since = pc.greater_equal(people["as_of"], latest["day"]).fill_null(True)
    ordered_since = pc.and_(ordered_since, shop_ids_of(people, contacts).is_null())
    ticked = pc.if_else(ordered_since, people["consent"], None)
    consent = pc.if_else(unsubscribed, False, pc.coalesce(ticked, latest["subscribed"]))
    return pa.table({"consent": consent, "unsubscribed": unsubscribed})
