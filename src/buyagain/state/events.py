"""The log of reported orders and refunds, and people's choices about e-mail."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from buyagain.ledger.choices import Choice
from buyagain.ledger.records import CONTACTS
from buyagain.state import erasures
from buyagain.state.facts import Event, check_ids, microseconds
from buyagain.state.store import ROWS_PER_BATCH, Outcome, State, decode_event
from buyagain.state.tables import consents, events
from buyagain.storage.safeguards import keep_refusals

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
    """Record a subscription or its end, unless a later choice is known. In doubt, the end wins."""
    check_ids(person)
    new = Choice.timed(subscribed, microseconds(at))
    with state.writing() as connection:
        forgotten = state.forgotten(connection, person)
        if back := forgotten.returning([person], new.day - 1, subscribed):
            erasures.readmit(state, connection, back)
        elif (erasure := forgotten.of(person)) and new.day - 1 <= erasure.out_through:
            return "forgotten"
        if not subscribed and state.folder:
            keep_refusals(state.folder, [(person, new)])
        row = connection.execute(consents.select().filter_by(customer=person)).first()
        if old := row and Choice.timed(row.subscribed, row.at):
            stays = old.undoes(new) if old.subscribed else not new.undoes(old)
            if new.at <= old.at if old.subscribed == subscribed else stays:
                return "duplicate"
        connection.execute(consents.delete().filter_by(customer=person))
        connection.execute(
            consents.insert(), {"customer": person, "subscribed": subscribed, "at": new.at}
        )
        state.count(connection, "consents")
    return "recorded"


def choices(state: State) -> pa.Table:
    """Return the recorded choices as CONTACTS."""
    with state.reading() as connection:
        rows = [
            {"person": person, **Choice.timed(*choice)._asdict()}
            for person, *choice in connection.execute(consents.select())
        ]
    return pa.Table.from_pylist(rows, CONTACTS)


def latest_yes(state: State) -> int:
    with state.reading() as connection:
        return (
            connection.scalar(sa.select(sa.func.max(consents.c.at)).filter_by(subscribed=True)) or 0
        )
