"""What was published where, so that only changes are written and all can be erased."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from buyagain.state.store import IS_BARRED, State
from buyagain.state.tables import forgotten, published

UNCONFIRMED = ""  # as a digest: the value may or may not have arrived


def digests(state: State, destination: str) -> dict[str, str]:
    """Return, by address, the digest of each value that a destination holds."""
    query = sa.select(published.c.address, published.c.digest).filter_by(destination=destination)
    with state.reading() as connection:
        return dict(connection.execute(query).all())


def record(state: State, destination: str, rows: Iterable[Mapping[str, str]]) -> None:
    """Each row has an `address`, a `customer` and a `digest`."""
    insert = state.insert(published)
    changes = {"person": insert.excluded.person, "digest": insert.excluded.digest}
    stored = [
        {"destination": destination, "person": state.digest(row["customer"])}
        | {"address": row["address"], "digest": row["digest"]}
        for row in rows
    ]
    with state.writing() as connection:
        upsert = insert.on_conflict_do_update(index_elements=published.primary_key, set_=changes)
        connection.execute(upsert, stored)


def drop(state: State, destination: str, addresses: Iterable[str]) -> None:
    theirs = published.delete().where(published.c.address.in_(addresses))
    with state.writing() as connection:
        connection.execute(theirs.filter_by(destination=destination))


def owed_erasures(state: State) -> dict[str, list[str]]:
    """Return, by destination, the addresses that still hold a forgotten customer's values."""
    query = sa.select(published.c.destination, published.c.address).join(
        forgotten, (forgotten.c.digest == published.c.person) & IS_BARRED
    )
    owed: dict[str, list[str]] = {}
    with state.reading() as connection:
        for destination, address in connection.execute(query):
            owed.setdefault(destination, []).append(address)
    return owed
