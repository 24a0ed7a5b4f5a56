"""The record of which reminders were listed on which day, and what became of those sent."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import sqlalchemy as sa

from buyagain.state.facts import check_ids, is_storable
from buyagain.state.store import State, chunks
from buyagain.state.tables import reminder_days, reminders

Status = Literal["recorded", "renaming", "delivered"]
# One that was "attempted" may or may not have arrived, and is "given up" if no longer wanted.
Outcome = Literal["attempted", "sent", "rejected", "given up"]
_IS_OWED = sa.or_(reminders.c.outcome.is_(None), reminders.c.outcome == "attempted")


class Item(msgspec.Struct, frozen=True, array_like=True):
    product: str
    probability: float
    runs_out: int
    last_day: int  # of the purchase that is running out
    quantity: int
    reason: str


class Reminder(msgspec.Struct, array_like=True):
    id: str
    customer: str
    day: int
    held_out: bool
    items: list[Item]
    outcome: Outcome | None = None

    @property
    def is_owed(self) -> bool:
        return self.outcome in (None, "attempted")


class ListDay(NamedTuple):
    status: Status
    staged: str | None

    @property
    def has_arrived(self) -> bool:
        if self.status == "renaming" and self.staged:
            return not Path(self.staged).exists()
        return self.status == "delivered"


def list_days(state: State) -> dict[int, ListDay]:
    with state.reading() as connection:
        rows = connection.execute(reminder_days.select())
        return {row.day: ListDay(row.status, row.staged) for row in rows}


def set_day(state: State, day: int, status: Status, staged: str | None) -> None:
    with state.writing() as connection:
        change = reminder_days.update().filter_by(day=day)
        connection.execute(change, {"status": status, "staged": staged})


def set_outcome(state: State, customer: str, id: str, outcome: Outcome) -> bool:
    """Return whether the reminder is still on record, as it is unless they were just forgotten."""
    with state.writing() as connection:
        change = reminders.update().filter_by(customer=customer, id=id).values(outcome=outcome)
        return bool(connection.execute(change).rowcount)


def drop_untried(state: State, day: int) -> None:
    """Take back the day's reminders that were no longer wanted when their turn came."""
    with state.writing() as connection:
        connection.execute(reminders.delete().filter_by(day=day, held_out=False, outcome=None))


class ReminderLog:
    """The reminders listed so far, as they bear on one day. Without a database there are none."""

    def __init__(self, state: State | None, today: int) -> None:
        self.state, self.today = state, today
        self.days = list_days(state) if state else {}
        self.delivered = {day for day, entry in self.days.items() if entry.has_arrived}
        # Once a day's list is recorded, nobody is added to it.
        self.is_closed = today in self.days
        waiting = {day for day in self.days.keys() - self.delivered if day < today}
        # The days whose reminders belong on today's list, and their customers.
        self.open_days = {today} if self.is_closed else waiting
        self.listed: set[str] = set()
        if state:
            query = sa.select(reminders.c.customer).where(reminders.c.day.in_(self.open_days))
            with state.reading() as connection:
                self.listed = set(
                    connection.scalars(query if self.is_closed else query.where(_IS_OWED))
                )

    def is_open(self, reminder: Reminder) -> bool:
        """Say whether a recorded reminder belongs on today's list."""
        return reminder.day in self.open_days and (self.is_closed or reminder.is_owed)

    def of(self, customers: Iterable[str]) -> dict[str, list[Reminder]]:
        """Return the customers' reminders, oldest first."""
        found: dict[str, list[Reminder]] = {}
        if self.state is None or not self.days:
            return found
        decode = msgspec.json.Decoder(list[Item]).decode
        with self.state.reading() as connection:
            for chunk in chunks(filter(is_storable, customers)):
                query = reminders.select().where(reminders.c.customer.in_(chunk))
                for customer, day, id, held_out, items, outcome in connection.execute(query):
                    if day in self.days:
                        reminder = Reminder(id, customer, day, held_out, decode(items), outcome)
                        found.setdefault(customer, []).append(reminder)
        return {name: sorted(own, key=lambda one: one.day) for name, own in found.items()}

    def close(self, new: Iterable[Reminder], dropped: Iterable[str]) -> None:
        """Record today's list: new reminders, and those that never arrived less the `dropped`.

        It takes many short transactions, so that orders are not kept waiting. The last adds the
        day, and until then none of the rows count.
        """
        assert self.state is not None
        with self.state.writing() as connection:
            begun = set(connection.scalars(sa.select(reminders.c.day).distinct()))
            unfinished = reminders.c.day.in_(begun - self.days.keys())
            connection.execute(reminders.delete().where(unfinished))
        for chunk in chunks(new):
            check_ids(*(one.customer for one in chunk))
            rows = [
                msgspec.structs.asdict(one) | {"items": msgspec.json.encode(one.items).decode()}
                for one in chunk
            ]
            with self.state.writing() as connection:
                connection.execute(reminders.insert(), rows)
        waiting = sa.and_(reminders.c.day.in_(self.open_days), _IS_OWED)
        with self.state.writing() as connection:
            for names in chunks(dropped):
                theirs = reminders.c.customer.in_(names)
                connection.execute(
                    reminders.delete().where(waiting, theirs).filter_by(outcome=None)
                )
                # The rest may have arrived, so they stay, lest they be sent under another id.
                connection.execute(
                    reminders.update().where(waiting, theirs), {"outcome": "given up"}
                )
            connection.execute(reminders.update().where(waiting), {"day": self.today})
            begun_sending = reminder_days.c.day.in_(sa.select(reminders.c.day))
            earlier = reminder_days.c.day.in_(self.open_days)
            connection.execute(reminder_days.delete().where(earlier, ~begun_sending))
            connection.execute(reminder_days.update().where(earlier), {"status": "delivered"})
            connection.execute(reminder_days.insert(), {"day": self.today, "status": "recorded"})
