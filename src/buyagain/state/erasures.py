"""Erasures, which the database and the model folder both keep, so that either can be lost."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date

import sqlalchemy as sa

from buyagain.days import to_day
from buyagain.ledger.forgotten import Erasure, Standing
from buyagain.state import tables
from buyagain.state.facts import is_storable
from buyagain.state.store import State, chunks
from buyagain.storage import safeguards
from buyagain.storage.folder import is_model
from buyagain.storage.safeguards import WITNESS_FILE, Witness

_PERSONAL = [table.c.customer for table in tables.metadata.sorted_tables if "customer" in table.c]
_PERSONAL.append(tables.reminders.c.address)


def bar(
    state: State,
    names: Collection[str],
    day: int | None = None,
    held: Collection[str] | None = None,
) -> None:
    """Delete ids and addresses from every table and keep them out.

    `day` is the last that the erasure covers. If `held` is given, nothing was held of the rest.
    """
    day = to_day(date.today()) if day is None else day
    with state.writing() as connection:
        _delete(connection, names)
        known, changes = state.forgotten(connection, *names), {}
        for name in names:
            old = known.of(name) or Erasure(Standing.LIFTED, day, 0)
            is_unseen = held is not None and name not in held
            is_unseen &= old.standing in (Standing.UNSEEN, Standing.LIFTED)
            changes[state.digest(name)] = old._replace(
                standing=Standing.UNSEEN if is_unseen else Standing.ERASED, day=max(day, old.day)
            )
        _store(state, connection, changes)
    mirror(state)


def forget(
    state: State,
    names: Collection[str],
    day: int | None = None,
    held: Collection[str] | None = None,
) -> None:
    """As `bar`, which stops a send under way at once, and then leave no trace."""
    bar(state, names, day, held)
    _leave_no_trace(state, names)


def extend(state: State, erasures: Mapping[str, Erasure]) -> None:
    """Have erasures cover ids that turned out to be the same people's. Each id gets a copy."""
    if not erasures:
        return
    with state.writing() as connection:
        known, copies = state.forgotten(connection, *erasures), {}
        for id, one in erasures.items():
            after = old.changed + 1 if (old := known.of(id)) else 0
            copies[state.digest(id)] = one._replace(changed=max(one.changed, after))
        _upsert(state, connection, copies)
    mirror(state)
    _leave_no_trace(state, erasures)


def lift(state: State, bars: Collection[Erasure]) -> None:
    """Take bars back, with the copies that `extend` has made of them."""
    own = {key: one for key, one in state.forgotten().erasures.items() if one in bars}
    with state.writing() as connection:
        _store(state, connection, {k: e._replace(standing=Standing.LIFTED) for k, e in own.items()})
    mirror(state)


def _leave_no_trace(state: State, names: Collection[str]) -> None:
    with state.database.exclusive("remind"), state.writing() as connection:
        _delete(connection, names)  # a list that was in the making may have named them
    state.database.scrub()


def readmit(state: State, connection: sa.Connection, names: Collection[str]) -> None:
    own = state.forgotten(connection, *names).erasures
    _store(state, connection, {k: e._replace(standing=Standing.RETURNED) for k, e in own.items()})


def _store(state: State, connection: sa.Connection, changes: Mapping[str, Erasure]) -> None:
    """Each change gets a number of its own, by which its copies are known."""
    numbered = {
        key: one._replace(changed=max(now, one.changed + 1))
        for now, (key, one) in enumerate(changes.items(), time.time_ns() // 1000)
    }
    _upsert(state, connection, numbered)


def _upsert(state: State, connection: sa.Connection, erasures: Mapping[str, Erasure]) -> None:
    insert = state.insert(tables.forgotten)
    changes = {name: insert.excluded[name] for name in Erasure._fields}
    for chunk in chunks({"digest": key, **one._asdict()} for key, one in erasures.items()):
        connection.execute(
            insert.on_conflict_do_update(index_elements=["digest"], set_=changes), chunk
        )


def stored_among(state: State, names: Collection[str]) -> set[str]:
    """Return the ids and addresses that any table holds."""
    asked = [(own, chunk) for own in _PERSONAL for chunk in chunks(filter(is_storable, names))]
    with state.reading() as connection:
        return {
            n
            for own, some in asked
            for n in connection.scalars(sa.select(own).where(own.in_(some)))
        }


def _delete(connection: sa.Connection, names: Collection[str]) -> None:
    for chunk in chunks(filter(is_storable, names)):
        for column in _PERSONAL:
            connection.execute(column.table.delete().where(column.in_(chunk)))


@contextmanager
def witness_of(state: State) -> Iterator[Witness]:
    """Yield what the folder knows of its database, and keep any change."""
    if state.folder is None or not is_model(state.folder):
        yield Witness()
        return
    with safeguards.changing(state.folder / WITNESS_FILE, Witness) as witness:
        yield witness
        if witness != Witness():
            witness.identity, witness.key = state.identity, state.key.hex()


def mirror(state: State) -> None:
    """Give the folder and the database each what only the other has."""
    ours = dict(state.forgotten().erasures)
    with witness_of(state) as witness:
        lost = safeguards.newer(witness.erasures, ours)
        witness.merge(Witness(erasures=ours))
    if not lost:
        return
    with state.writing() as connection:  # a restored backup also holds them again
        _upsert(state, connection, lost)
        names = {
            name for own in _PERSONAL for name in connection.scalars(sa.select(own).distinct())
        }
        _delete(connection, state.forgotten_among(names - {None}, connection))
    state.database.scrub()
