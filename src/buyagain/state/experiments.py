"""Experiments, and what customers saw and clicked."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import IntEnum

import pyarrow as pa
import sqlalchemy as sa

from buyagain.days import to_date
from buyagain.errors import UsageError
from buyagain.state.facts import check_ids
from buyagain.state.store import State
from buyagain.state.tables import experiments, widget_events

NO_EXPERIMENT = ""
# Events outside experiments serve only to plan one, which looks back no further than this.
KEPT_DAYS = 91


class Action(IntEnum):
    VIEW = 0  # a page that holds the widget was opened, whether or not the widget showed
    IMPRESSION = 1
    CLICK = 2
    OTHER_CLICK = 3  # on another of the page's recommendations


COUNTS = pa.schema([("customer", pa.string()), *((a.name.lower(), pa.int64()) for a in Action)])
TALLIES = COUNTS.append(pa.field("first_day", pa.int32()))


@dataclass(frozen=True)
class Experiment:
    """Two arms, compared from `first_day` to `last_day`, both included."""

    name: str
    control: str
    treatment: str
    share: float  # of customers who get the treatment
    goal: str
    salt: str
    first_day: int
    last_day: int
    stopped: bool = False

    def status(self, today: int) -> str:
        if self.stopped:
            return "stopped"
        if today < self.first_day:
            return "scheduled"
        return "running" if today <= self.last_day else "finished"


def stored(state: State) -> list[Experiment]:
    with state.reading() as connection:
        return _stored(connection)


def _stored(connection: sa.Connection) -> list[Experiment]:
    query = experiments.select().order_by(experiments.c.first_day, experiments.c.name)
    return [Experiment(**row) for row in connection.execute(query).mappings()]


def add(state: State, new: Experiment) -> None:
    with state.writing(announce=True) as connection:
        for old in _stored(connection):
            if old.name == new.name:
                raise UsageError(f"There is already an experiment {new.name!r}. Use another name.")
            if not old.stopped and old.first_day <= new.last_day and new.first_day <= old.last_day:
                raise UsageError(
                    f"The experiment {old.name!r} has the widget from {to_date(old.first_day)} to "
                    f"{to_date(old.last_day)}. Stop it, or start this one after that."
                )
        connection.execute(experiments.insert(), asdict(new))


def end(state: State, name: str, last_day: int) -> None:
    with state.writing(announce=True) as connection:
        change = experiments.update().filter_by(name=name)
        connection.execute(change.values(stopped=True, last_day=last_day))


def record(
    state: State,
    experiment: str,
    customer: str,
    view: int,
    day: int,
    actions: Iterable[tuple[Action, str]],
) -> None:
    """Store what a customer did in one page view, as (action, product or "") pairs."""
    shared = {"experiment": experiment, "customer": customer, "view": view, "day": day}
    rows = [shared | {"kind": int(action), "product": product} for action, product in actions]
    check_ids(customer, *(str(row["product"]) or None for row in rows))
    with state.writing() as connection:
        if rows and not state.forgotten_among([customer], connection):
            connection.execute(state.insert(widget_events).on_conflict_do_nothing(), rows)


def prune(state: State, today: int) -> None:
    old = widget_events.c.day < today - KEPT_DAYS
    with state.writing() as connection:
        connection.execute(widget_events.delete().filter_by(experiment=NO_EXPERIMENT).where(old))


def tallies(state: State, of: str | range) -> pa.Table:
    """Return TALLIES for each customer who opened the page, in an experiment or a range of days."""
    events = widget_events.c
    counts = [sa.func.count().filter(events.kind == int(action)) for action in Action]
    query = (
        sa.select(events.customer, *counts, sa.func.min(events.day))
        .where(
            events.experiment == of if isinstance(of, str) else events.day.between(of[0], of[-1])
        )
        .group_by(events.customer)
        .having(counts[Action.VIEW] > 0)
    )
    with state.reading() as connection:
        parts = connection.execute(query).partitions(100_000)
        batches = [pa.record_batch(list(zip(*rows, strict=True)), schema=TALLIES) for rows in parts]
    return pa.Table.from_batches(batches, TALLIES)


def first_logged_day(state: State) -> int | None:
    with state.reading() as connection:
        first: int | None = connection.scalar(sa.select(sa.func.min(widget_events.c.day)))
    return first
