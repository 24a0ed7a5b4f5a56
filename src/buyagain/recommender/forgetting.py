"""Remove customers from a model folder and its database, for good."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UsageError
from buyagain.ledger.ledger import Ledger
from buyagain.recommender.lookup import CustomerLookup, ForgottenIds, read_events
from buyagain.recommender.saving import save
from buyagain.state import open_state
from buyagain.storage import folder
from buyagain.storage.version import read_version


class Forgotten(NamedTuple):
    removed: list[str]
    # Nothing was held under these ids. They are barred from later fits all the same.
    unknown: list[str]


def forget(
    path: str | Path, customers: str | Iterable[str], database: str | None = None
) -> Forgotten:
    """Delete all that is held about the customers, and keep them out of later fits and lists.

    An e-mail address that is nobody's id stands for the customers who have that address. The
    database goes first, so that a run cut short has already hidden them and can be repeated.
    """
    path = Path(path)
    names = list(dict.fromkeys([customers] if isinstance(customers, str) else map(str, customers)))
    if not names or not all(names):
        raise UsageError("Name the customer to forget, by their id or e-mail address.")
    folder.current_version(path)
    with open_state(path, database) as state, folder.writer_lock(path):
        model, _ = read_version(path)
        lookup = CustomerLookup(model, state)
        meant = {name: {name, lookup.stored_id(name)} for name in names}

        def is_held(customer: str) -> bool:
            return lookup.ledger.find(customer) is not None or bool(lookup.facts(customer).events)

        addresses = {n for n, ids in meant.items() if "@" in n and not any(map(is_held, ids))}
        if addresses:
            recent = read_events(state, after=lookup.after).people
            for address, customer in _with_addresses(addresses, model.ledger, recent):
                meant[address].add(customer)
        everyone = set().union(*meant.values())
        held = set(filter(is_held, everyone)) | state.forget(sorted(everyone))
        # Also anyone forgotten through another replica, or by a run that was cut short.
        if ForgottenIds.of(state).among(model.ledger):
            save(model, path, database)
        folder.prune(path, keep=1)
    return Forgotten(sorted(held), [name for name, ids in meant.items() if not ids & held])


def _with_addresses(addresses: set[str], ledger: Ledger, recent: pa.Table) -> list[tuple[str, str]]:
    """Return (address, customer) for everyone who has one of the addresses, in any case."""
    written = {address.lower(): address for address in addresses}
    found = []
    for index in range(len(ledger) + 1):
        people = ledger.table(index) if index < len(ledger) else recent
        emails = pc.utf8_lower(people["email"])
        chosen = pc.is_in(emails, pa.array(list(written), pa.string()))
        theirs = emails.filter(chosen).to_pylist(), people["customer"].filter(chosen).to_pylist()
        found += [(written[email], customer) for email, customer in zip(*theirs, strict=True)]
    return found
