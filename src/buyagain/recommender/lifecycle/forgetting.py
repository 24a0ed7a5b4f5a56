"""Remove customers from a model folder and its database, for good."""

import difflib
import time
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_date, to_day
from buyagain.errors import UsageError
from buyagain.ledger.choices import Choice
from buyagain.ledger.forgotten import Standing
from buyagain.ledger.records import stacked
from buyagain.ledger.spelling import lower_cased
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.recommender.lifecycle.saving import forgotten_in, save
from buyagain.state import open_state
from buyagain.state.facts import is_storable
from buyagain.storage import folder
from buyagain.storage.safeguards import keep_refusals
from buyagain.storage.version import read_version

# With a clock that is known to be slow, an erasure covers this long after the newest order.
SLOW_CLOCK_DAYS = 31


class Forgotten(NamedTuple):
    removed: list[str]
    # For each name under which nothing was held, what it may be a slip for.
    unknown: dict[str, list[str]]
    # Why something that was published could not be removed yet.
    not_reached: list[str]


def forget(
    path: str | Path,
    customers: str | Iterable[str],
    database: str | None = None,
    bar_unknown: bool = True,
) -> Forgotten:
    """Delete all that is held about the customers, and keep them out of later fits and lists.

    An e-mail address stands for everyone who has it, now or later, and an id also for an address
    that no other id has. The database goes first, so that a run cut short has already hidden them
    and can be repeated.
    """
    from buyagain.destinations.syncing import erase_forgotten
    from buyagain.state import erasures

    path, names = Path(path), _names(customers)
    folder.current_version(path)
    with open_state(path, database) as state, folder.writer_lock(path):
        model, _ = read_version(path)
        lookup, barred = CustomerLookup(model, state), state.forgotten()
        links = _links(lookup)
        meant = {name: _meant(name, lookup, links) for name in names}
        everyone = set().union(*meant.values())
        theirs = _among(links, "id", everyone) + _among(links, "address", everyone)
        held = {id for id, _ in theirs} | erasures.stored_among(state, everyone)
        known = held | set(filter(barred.__contains__, everyone))
        unknown = {name: _similar(name, links) for name, ids in meant.items() if not ids & known}

        # An address that others have too stays, but gets no more mail until someone opts in.
        now = Choice.timed(False, time.time_ns() // 1000)
        keep_refusals(path, ((to, now) for _, to in theirs if to and to not in everyone))
        seen = {one for name, ids in meant.items() if name not in unknown for one in ids}
        today, newest = to_day(date.today()), max(model.ledger.last_day, lookup.newest_order())
        day = max(today, newest) if newest <= today + 1 else newest + SLOW_CLOCK_DAYS
        was_held = {one for ids in meant.values() if ids & held for one in ids}
        erasures.forget(state, sorted(everyone if bar_unknown else seen), day, was_held)
        # Also anyone forgotten through another replica, or by a run that was cut short.
        if forgotten_in(model.ledger, state.forgotten()):
            save(model, path, database)
        folder.prune(path, keep=1)
        removed = held - ({to for _, to in theirs} - {id for id, _ in theirs})
        return Forgotten(sorted(removed), unknown, erase_forgotten(state))


def lift_bar(path: str | Path, customers: str | Iterable[str], database: str | None = None) -> None:
    """Take back the `forget` of ids or addresses under which nothing was held."""
    from buyagain.state import erasures

    path, names = Path(path), _names(customers)
    model, _ = read_version(path)
    with open_state(path, database) as state:
        lookup, barred = CustomerLookup(model, state), state.forgotten()
        ids = {
            id: one
            for n in names
            for id in lookup.spellings(n)
            if id in barred and (one := barred.of(id))
        }
        for name in names:
            if not (own := [ids[id] for id in lookup.spellings(name) if id in ids]):
                raise UsageError(f"{name!r} is not barred. Check how it was spelled in `forget`.")
            if erased := [one for one in own if one.standing == Standing.ERASED]:
                raise UsageError(
                    f"{name!r} was erased, which cannot be undone. They come back, with their new "
                    f"orders, once they opt in after {to_date(erased[0].day)}: by an order's tick "
                    "box, in a list with consent_updated_at, or through the shop or the service."
                )
        erasures.lift(state, set(ids.values()))


def _names(customers: str | Iterable[str]) -> list[str]:
    given = [customers] if isinstance(customers, str) else map(str, customers)
    if not (names := list(dict.fromkeys(given))) or not all(names):
        raise UsageError("Name the customer to forget, by their id or e-mail address.")
    return names


def _links(lookup: CustomerLookup) -> pa.Table:
    """Return each `id` of a customer or contact, alone and with each `address` that it has had."""
    people = stacked([lookup.ledger.people(), lookup.events().people])
    contacts, former = (
        lookup.ledger.contacts,
        pc.utf8_split_whitespace(people["former"]).combine_chunks(),
    )
    pairs = [(own.column(0), own["email"]) for own in (people, contacts)]
    pairs.append((people["customer"].take(pc.list_parent_indices(former)), former.flatten()))
    for ids, _ in pairs[:2]:
        addresses = ids.filter(pc.match_substring(ids, "@"))
        pairs.append((addresses, lower_cased(addresses)))
    return stacked([pa.table(list(pair), ["id", "address"]) for pair in pairs])


def _among(links: pa.Table, column: str, names: Iterable[str]) -> list[tuple[str, str | None]]:
    rows = links.filter(pc.is_in(links[column], pa.array(filter(is_storable, names), pa.string())))
    return list(zip(rows["id"].to_pylist(), rows["address"].to_pylist(), strict=True))


def _meant(name: str, lookup: CustomerLookup, links: pa.Table) -> set[str]:
    """Return all the ids and addresses that a name stands for."""
    from buyagain.ingest.customers.identity import email_id

    meant = set(lookup.spellings(name))
    addresses = set(filter(None, [email_id(name)]))
    for _, address in _among(links, "id", meant):
        others = {id for id, _ in _among(links, "address", [address or ""])} - meant - {address}
        if address and not others:  # its guest orders go by it
            addresses.add(address)
    return meant | addresses | {id for id, _ in _among(links, "address", addresses)}


def _similar(name: str, links: pa.Table) -> list[str]:
    column = links["address" if "@" in name else "id"]
    lengths = pc.abs(pc.subtract(pc.utf8_length(column), len(name)))
    near = pc.unique(column.filter(pc.less_equal(lengths, 2))).to_pylist()
    return difflib.get_close_matches(name.lower(), near, 3, 0.9) if len(near) < 100_000 else []
