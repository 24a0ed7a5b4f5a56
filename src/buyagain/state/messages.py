"""The record of which messages were listed on which day, and what became of each."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict, replace

from buyagain.state.facts import OWED, Fate, Item, Message, check_ids, is_storable
from buyagain.state.store import State, chunks
from buyagain.state.tables import reminder_days, reminders

RECENT_LISTS = 60
NAMES_PER_QUERY = 500  # SQLite's time to prepare a query grows with the square of its parameters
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


def set_outcome(
    state: State, messages: Iterable[Message], outcome: Fate, failures: int = 0
) -> bool:
    """Return whether they are on record, as they are unless their customer was just forgotten."""
    if not (keys := _keys(messages)):
        return False
    with state.writing() as connection:
        change = (
            reminders.update()
            .where(_IS_ONE)
            .values(outcome=outcome, failures=reminders.c.failures + failures)
        )
        return bool(connection.execute(change, keys).rowcount)


def _keys(messages: Iterable[Message]) -> list[dict[str, object]]:
    return [{"who": one.customer, "was": one.day, "address": one.address} for one in messages]


class MessageLog:
    """The messages listed so far, as they bear on one day. Without a database there are none.

    Products are under their `renamed` ids. `afresh` sets aside what was listed on the day itself.
    """

    def __init__(
        self,
        state: State | None,
        today: int,
        renamed: Mapping[str, str] | None = None,
        afresh: bool = False,
    ) -> None:
        self.state, self.today, self.renamed = state, today, renamed or {}
        self.days = list_days(state) if state else {}
        self.was_listed = today in self.days
        # Once a day's list is recorded, nobody is added to it.
        self.is_closed = self.was_listed and not afresh
        is_todays = (reminders.c.day == today) & (reminders.c.outcome != Fate.ASSUMED)
        self._counts = ~is_todays if afresh else sa.true()
        waiting = [day for day, entry in self.days.items() if day < today and not entry.has_arrived]
        chosen = is_todays if self.is_closed else _IS_OWED & reminders.c.day.in_(waiting)
        # By customer, the messages that belong on today's list.
        self.open = {one.customer: one for one in self._where(chosen)}

    def _where(self, condition: sa.ColumnElement[bool]) -> Iterator[Message]:
        if self.state is None or not self.days:
            return
        with self.state.reading() as connection:
            query = reminders.select().where(condition, self._counts).order_by(reminders.c.day)
            for row in connection.execute(query).mappings():
                if row["day"] in self.days:
                    items = [
                        replace(i, product=self.renamed.get(i.product, i.product))
                        for i in _decode_items(row["items"])
                    ]
                    yield Message(**{**row, "items": items, "outcome": Fate(row["outcome"])})

    def of(self, names: Iterable[str]) -> dict[str, list[Message]]:
        """Return the messages of some customers, and those to some addresses, oldest first."""
        found: dict[str, list[Message]] = {}
        for chunk in chunks(set(filter(is_storable, names)), NAMES_PER_QUERY):
            asked = set(chunk)
            for one in self._where(
                reminders.c.customer.in_(chunk) | reminders.c.address.in_(chunk)
            ):
                for name in asked.intersection([one.customer, one.address]):
                    found.setdefault(name, []).append(one)
        return found

    def sent_by_day(self) -> dict[int, int]:
        """Count what went out on each of the earlier days on which anything did."""
        if self.state is None:
            return {}
        recent = sorted(day for day in self.days if day < self.today)[-RECENT_LISTS:]
        went_out = reminders.c.day.in_(recent) & reminders.c.outcome.in_([Fate.SENT, Fate.LISTED])
        with self.state.reading() as connection:
            query = sa.select(reminders.c.day, sa.func.count()).where(went_out).group_by("day")
            return dict(connection.execute(query).all())

    def record(self, new: Iterable[Message], kept: Iterable[Message] = ()) -> None:
        """Record today's list: new messages, and earlier ones that are `kept`. The other open
        ones are no longer wanted.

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
                asdict(one) | {"items": msgspec.json.encode(one.items).decode()} for one in chunk
            ]
            with self.state.writing() as connection:
                connection.execute(reminders.insert(), rows)
        carried = {one.customer: one for one in kept}
        dropped = [
            one for id, one in self.open.items() if id not in carried and one.outcome in OWED
        ]
        revived = [one for id, one in carried.items() if id not in self.open]
        changes = (
            (reminders.delete().filter_by(outcome=Fate.OWED), dropped),
            # The rest may have arrived, so they stay, lest they be sent under another id.
            (reminders.update().values(outcome=Fate.GIVEN_UP), dropped),
            (reminders.update().values(outcome=Fate.ATTEMPTED, failures=0), revived),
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
            self.state.count(connection, "lists")


def assume_sent(state: State, day: int, messages: list[Message]) -> None:
    """Record that some messages may have gone out by a day, as may all that are still owed."""
    with state.writing() as connection:
        connection.execute(reminders.update().where(_IS_OWED).values(outcome=Fate.ASSUMED))
        new_day = state.insert(reminder_days).on_conflict_do_nothing()
        connection.execute(new_day, {"day": day, "status": "recorded"})
        taken = set(
            map(tuple, connection.execute(sa.select(reminders.c.customer, reminders.c.day)))
        )
        for one in messages:
            # A customer has one row a day, and an earlier day serves as well.
            on = next(on for on in count(day, -1) if (one.customer, on) not in taken)
            connection.execute(new_day, {"day": on, "status": "recorded"})
            items = msgspec.json.encode(one.items).decode()
            connection.execute(reminders.insert(), asdict(one) | {"day": on, "items": items})
            taken.add((one.customer, on))
