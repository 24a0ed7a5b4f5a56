"""The log of reported orders and refunds, and people's choices about e-mail."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from buyagain.ledger.records import CONTACTS
from buyagain.state.facts import Event, check_ids, microseconds
from buyagain.state.store import ROWS_PER_BATCH, Outcome, State, decode_event
from buyagain.state.tables import consents, events

_DAY_MICROSECONDS = 86_400_000_000
_APPEND = events.insert()
_OF_ORDER = (
    sa.select(events.c.body)
    .where(events.c.order == sa.bindparam("order"), events.c.sequence > sa.bindparam("after"))
    .order_by(events.c.sequence)
)


def append(state: State, connection: sa.Connection, event: Event) -> None:
    check_ids(event.customer, event.id, event.refers_to, *(line.product for line in event.lines))
    row = {"customer": event.customer, "order": event.order, "shop_id": event.shop_id}
    row |= {
        "sequence": state.count(connection, "events"),
        "body": msgspec.json.encode(event).decode(),
    }
    connection.execute(_APPEND, row)


def of_order(connection: sa.Connection, order: str, after: int) -> list[Event]:
    """Return the copies of an order and of its refunds, under any customer, oldest first."""
    return list(map(decode_event, connection.scalars(_OF_ORDER, {"order": order, "after": after})))


def with_shop_id(state: State, shop_id: int) -> Event | None:
    query = sa.select(events.c.body).filter_by(shop_id=shop_id).order_by(events.c.sequence.desc())
    with state.reading() as connection:
        body = connection.scalar(query.limit(1))
    return decode_event(body) if body else None


def since(state: State, after: int = 0) -> Iterator[list[tuple[int, Event]]]:
    """Yield batches of (sequence number, event) in the order written."""
    query = sa.select(events.c.sequence, events.c.body).where(events.c.sequence > after)
    query = query.order_by(events.c.sequence).execution_options(yield_per=ROWS_PER_BATCH)
    with state.reading() as connection:
        for rows in connection.execute(query).partitions():
            yield [(sequence, decode_event(body)) for sequence, body in rows]


def prune(state: State, through: int) -> None:
    with state.writing() as connection:
        connection.execute(events.delete().where(events.c.sequence <= through))


def choose(state: State, person: str, subscribed: bool, at: datetime) -> Outcome:
    """Record a subscription or its end, unless a later choice is known. On a tie, the end wins."""
    check_ids(person)
    insert = state.insert(consents).values(
        customer=person, subscribed=subscribed, at=microseconds(at)
    )
    new, old = insert.excluded, consents.c
    is_later = (new.at > old.at) | ((new.at == old.at) & old.subscribed & ~new.subscribed)
    upsert = insert.on_conflict_do_update(
        index_elements=["customer"],
        set_={"subscribed": new.subscribed, "at": new.at},
        where=is_later,
    )
    with state.writing() as connection:
        if state.forgotten_among([person], connection):
            return "forgotten"
        return "recorded" if connection.scalar(upsert.returning(old.customer)) else "duplicate"


def choices(state: State) -> pa.Table:
    """Return the recorded choices as CONTACTS."""
    with state.reading() as connection:
        rows = [
            {
                "person": person,
                "subscribed": subscribed,
                "at": at,
                "day": at // _DAY_MICROSECONDS + 1,
            }
            for person, subscribed, at in connection.execute(consents.select())
        ]
    return pa.Table.from_pylist(rows, CONTACTS)
