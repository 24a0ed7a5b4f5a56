"""What reminders achieve: the reminded against those held out, who would have been reminded."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buyagain.days import DateLike, to_day
from buyagain.errors import DataError, UsageError
from buyagain.experiments.significance import Lift, lift
from buyagain.ledger.histories import Histories
from buyagain.progress import track
from buyagain.recommender import Recommender
from buyagain.state.facts import OWED, Fate, Message
from buyagain.state.messages import MessageLog

WINDOW_DAYS = 14


class Outcome(NamedTuple):
    """One customer's."""

    held_out: bool
    reminders: int
    reorders: int
    orders: int
    revenue: float


@dataclass(frozen=True)
class ReminderLift:
    """In each `Lift`, the control is the held-out group and the treatment the reminded."""

    window: int
    reminded: int
    held_out: int
    # The share of reminders after which one of their products was bought within the window.
    reorder_rate: Lift
    # Since each customer's first reminder, so a purchase merely brought forward adds nothing.
    orders_per_customer: Lift
    revenue_per_customer: Lift | None


def check_window(window: int) -> None:
    if not 1 <= window <= 365:
        raise UsageError(f"The window is {window} days. Give a number from 1 to 365.")


def reminder_lift(
    recommender: Recommender, window: int = WINDOW_DAYS, since: DateLike | None = None
) -> ReminderLift:
    """Compare the groups on reminders, from `since` on, whose window the orders cover whole."""
    check_window(window)
    end, numbers = recommender.day, recommender.catalogue.numbers
    record = MessageLog(recommender.state, end)
    first = -np.inf if since is None else to_day(since)
    days = {day for day in record.days if first <= day <= end - window}
    parts = [np.zeros((0, len(Outcome._fields)))]
    shards = recommender.lookup.shards() if days else iter(())
    for shard in track(shards, "Counting reorders", len(recommender.ledger)):
        outcomes, customers = [], shard.customers.to_pylist()
        reminded = record.of(customers)
        for row, customer in enumerate(customers):
            own = (one for one in reminded.get(customer, ()) if one.customer == customer)
            if counted := [
                one for one in own if one.day in days and one.outcome not in (*OWED, Fate.ASSUMED)
            ]:
                history = shard.histories.part(row, row + 1)
                history = history.where(history.days < end)
                outcomes.append(_outcome(counted, history, numbers, window))
        parts.append(np.array(outcomes, np.float64).reshape(-1, len(Outcome._fields)))
    held_out, reminders_each, reorders, orders, revenue = np.concatenate(parts).T
    control, treated = held_out == 1, held_out == 0
    if not len(held_out):
        raise DataError(
            f"No reminder is yet {window} days older than the model's newest order. Run `remind` "
            "daily and `update` the model, then ask again. --lift --plan 10 says how long it will "
            "take to see a lift of 10%."
        )
    if not control.any():
        raise DataError(
            "Nobody has been held out yet, so there is nothing to compare with. Run `remind` "
            "with a --holdout above 0 for longer."
        )
    has_amounts = revenue.any()
    return ReminderLift(
        window,
        int(treated.sum()),
        int(control.sum()),
        lift(
            reorders[control], reorders[treated], reminders_each[control], reminders_each[treated]
        ),
        lift(orders[control], orders[treated]),
        lift(revenue[control], revenue[treated]) if has_amounts else None,
    )


def _outcome(
    reminders: list[Message], history: Histories, numbers: dict[str, int], window: int
) -> Outcome:
    """A customer stays in the group of their first reminder, should the share have changed."""
    reorders = 0
    for reminder in reminders:
        inside = (history.days >= reminder.day) & (history.days < reminder.day + window)
        bought = set(history.products[inside].tolist())
        reorders += any(numbers.get(item.product) in bought for item in reminder.items)
    later = history.days >= reminders[0].day
    orders, revenue = len(set(history.days[later].tolist())), np.nansum(history.amounts[later])
    return Outcome(reminders[0].held_out, len(reminders), reorders, orders, float(revenue))
