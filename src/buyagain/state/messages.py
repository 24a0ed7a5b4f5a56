"""The record of which messages were listed on which day, and what became of each."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from buyagain.state.facts import OWED, Fate, Item, Message, check_ids, is_storable
from buyagain.state.store import State, chunks
from buyagain.state.tables import reminder_days, reminders

_decode_items = msgspec.json.Decoder(list[Item]).decode
_IS_OWED = reminders.c.outcome.in_(OWED)
_IS_ONE = (reminders.c.customer == sa.bindparam("who")) & (reminders.c.day == sa.bindparam("was"))


class ListDay(NamedTuple):
    """`staged` is where the day's file is being made, and is about to leave if `renaming`."""

    staged: str | None = None
    renaming: bool = False

    @property
    def has_arrived(self) -> bool:
        return self.renaming and not Path(self.staged or "").exists()


def list_days(state: State) -> dict[int, ListDay]:
    with state.reading() as connection:
        rows = connection.execute(reminder_days.select())
        return {row.day: ListDay(row.staged, row.status == "renaming") for row in rows}


def set_day(state: State, day: int, entry: ListDay, settled: bool = False) -> None:
    """Note how far a day's file has come. Once it is `settled`, its messages are owed no more."""
    with state.writing() as connection:
        values = {"status": "renaming" if entry.renaming else "recorded", "staged": entry.staged}
        connection.execute(reminder_days.update().filter_by(day=day), values)
        if settled:
            outcome = sa.case((reminders.c.held_out, Fate.HELD_OUT.value), else_=Fate.LISTED.value)
            connection.execute(
                reminders.update().filter_by(day=day).where(_IS_OWED).values(outcome=outcome)
            )


def set_outcome(state: State, messages: Iterable[Message], outcome: Fate) -> bool:
    """Return whether they are on record, as they are unless their customer was just forgotten."""
    if not (keys := _keys(messages)):
        return False
    with state.writing() as connection:
        change = reminders.update().where(_IS_ONE).values(outcome=outcome)
        return bool(connection.execute(change, keys).rowcount)


def _keys(messages: Iterable[Message]) -> list[dict[str, object]]:
    return [{"who": one.customer, "was": one.day} for one in messages]


class MessageLog:
    """The messages listed so far, as they bear on one day. Without a database there are none."""

    def __init__(self, state: State | None, today: int) -> None:
        self.state, self.today = state, today
        self.days = list_days(state) if state else {}
        # Once a day's list is recorded, nobody is added to it.
        self.is_closed = today in self.days
        waiting = [day for day, entry in self.days.items() if day < today and not entry.has_arrived]
        chosen = (
            reminders.c.day == today if self.is_closed else _IS_OWED & reminders.c.day.in_(waiting)
        )
        # By customer, the messages that belong on today's list.
        self.open = {one.customer: one for one in self._where(chosen)}

    def _where(self, condition: sa.ColumnElement[bool]) -> Iterator[Message]:
        if self.state is None or not self.days:
            return
        with self.state.reading() as connection:
            query = reminders.select().where(condition).order_by(reminders.c.day)
            for row in connection.execute(query).mappings():
                if row["day"] in self.days:
                    decoded = {
                        "items": _decode_items(row["items"]),
                        "outcome": Fate(row["outcome"]),
                    }
                    yield Message(**{**row, **decoded})

    def of(self, customers: Iterable[str]) -> dict[str, list[Message]]:
        """Return the customers' messages, oldest first."""
        found: dict[str, list[Message]] = {}
        for chunk in chunks(filter(is_storable, customers)):
            for one in self._where(reminders.c.customer.in_(chunk)):
                found.setdefault(one.customer, []).append(one)
        return found

    def record(self, new: Iterable[Message], kept: Iterable[Message]) -> None:
        """Record today's list: new messages, and those of the open ones that are `kept`.

        It takes many short transactions, so that orders are not kept waiting. The last adds the
        day, and until then none of the rows count.
        """
        assert self.state is not None
        with self.state.writing() as connection:
            begun = set(connection.scalars(sa.select(reminders.c.day).distinct()))
            connection.execute(
                reminders.delete().where(reminders.c.day.in_(begun - self.days.keys()))
            )
        for chunk in chunks(new):
            check_ids(*(one.customer for one in chunk))
            rows = [
                msgspec.structs.asdict(one) | {"items": msgspec.json.encode(one.items).decode()}
                for one in chunk
            ]
            with self.state.writing() as connection:
                connection.execute(reminders.insert(), rows)
        carried = {one.customer: one for one in kept}
        dropped = [
            one for id, one in self.open.items() if id not in carried and one.outcome in OWED
        ]
        changes = (
            (reminders.delete().filter_by(outcome=Fate.OWED), dropped),
            # The rest may have arrived, so they stay, lest they be sent under another id.
            (reminders.update().values(outcome=Fate.GIVEN_UP), dropped),
            (reminders.update().values(day=self.today), carried.values()),
        )
        with self.state.writing() as connection:
            for change, messages in changes:
                if keys := _keys(messages):
                    connection.execute(change.where(_IS_ONE), keys)
            if not self.is_closed:
                connection.execute(
                    reminder_days.insert(), {"day": self.today, "status": "recorded"}
                )
