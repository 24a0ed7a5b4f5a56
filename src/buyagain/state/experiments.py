"""Experiments, and the counts of what customers saw and clicked in them."""

from dataclasses import asdict, dataclass

import pyarrow as pa
import sqlalchemy as sa

from buyagain.days import to_date
from buyagain.errors import UsageError
from buyagain.state.store import State
from buyagain.state.tables import experiments, widget_events
from buyagain.state.widget_log import Action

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
