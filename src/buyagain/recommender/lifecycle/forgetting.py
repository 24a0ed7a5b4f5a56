"""Remove customers from a model folder and its database, for good."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UsageError
from buyagain.ledger.spelling import lower_cased
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.recommender.lifecycle.saving import forgotten_in, save
from buyagain.state import open_state
from buyagain.state.facts import is_storable
from buyagain.storage import folder
from buyagain.storage.version import read_version


class Forgotten(NamedTuple):
    removed: list[str]
    # Nothing was held under these ids. They are barred from later fits all the same.
    unknown: list[str]
    # Why something that was published could not be removed yet.
    not_reached: list[str]


def forget(
    path: str | Path, customers: str | Iterable[str], database: str | None = None
) -> Forgotten:
    """Delete all that is held about the customers, and keep them out of later fits and lists.

    An e-mail address stands for everyone who has it, now or later, and an id also for an address
    that no other id has. The database goes first, so that a run cut short has already hidden them
    and can be repeated.
    """
    from buyagain.destinations.syncing import erase_forgotten
    from buyagain.ingest.customers.identity import email_id

    path = Path(path)
    names = list(dict.fromkeys([customers] if isinstance(customers, str) else map(str, customers)))
    if not names or not all(names):
        raise UsageError("Name the customer to forget, by their id or e-mail address.")
    folder.current_version(path)
    with open_state(path, database) as state, folder.writer_lock(path):
        model, _ = read_version(path)
        lookup = CustomerLookup(model, state)
        meant = {name: set(lookup.spellings(name)) for name in names}
        addresses = {email_id(name): name for name in names if email_id(name)}
        addresses |= _own_addresses(names, lookup)
        for address, name in addresses.items():
            meant[name].add(address or name)
        for address, person in _with_addresses(list(addresses), lookup):
            meant[addresses[address]].add(person)
        everyone = set().union(*meant.values())
        listed = pa.array(filter(is_storable, everyone), pa.string())
        held = {one for one in everyone if lookup.ledger.find(one)}
        held.update(listed.filter(pc.is_in(listed, model.ledger.contacts["person"])).to_pylist())
        held |= state.forget(sorted(everyone))
        # Also anyone forgotten through another replica, or by a run that was cut short.
        if forgotten_in(model.ledger, state.forgotten()):
            save(model, path, database)
        folder.prune(path, keep=1)
        not_reached = erase_forgotten(state)
    unknown = [name for name, ids in meant.items() if not ids & held]
    return Forgotten(sorted(held), unknown, not_reached)


def _own_addresses(ids: list[str], lookup: CustomerLookup) -> dict[str | None, str]:
    """Return the addresses that belong to one of the ids alone. Its guest orders go by them."""
    contacts = lookup.ledger.contacts.select(["person", "email"])
    people = pa.concat_tables(
        [lookup.ledger.addresses(), contacts.rename_columns(["customer", "email"])]
    )
    accounts = people.filter(pc.field("customer") != pc.field("email"))
    owners = accounts.group_by("email").aggregate([("customer", "min"), ("customer", "max")])
    owners = owners.filter(pc.field("customer_min") == pc.field("customer_max"))
    theirs = owners.filter(
        pc.is_in(owners["customer_min"], pa.array(filter(is_storable, ids), pa.string()))
    )
    return dict(zip(theirs["email"].to_pylist(), theirs["customer_min"].to_pylist(), strict=True))


def _with_addresses(
    addresses: list[str | None], lookup: CustomerLookup
) -> Iterator[tuple[str, str]]:
    """Yield (address, id) for every customer and contact who has one of the addresses."""
    ledger, wanted = lookup.ledger, pa.array(addresses, pa.string())
    shards = map(ledger.table, range(len(ledger)))
    for people in chain(shards, [ledger.contacts, lookup.events().people]) if addresses else ():
        ids = people.column(0)
        for known_as in (people["email"], lower_cased(ids)):
            chosen = pc.is_in(known_as, wanted)
            yield from zip(
                known_as.filter(chosen).to_pylist(), ids.filter(chosen).to_pylist(), strict=True
            )
