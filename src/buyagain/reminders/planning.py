"""How large a holdout, and how long, to see a lift: judged by replaying reminders on past days."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.experiments.power import Duration, Measure, check_lift, shortest
from buyagain.ledger.people import consent_of
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.numeric.parallel import thread_map
from buyagain.progress import track
from buyagain.recommender import Recommender
from buyagain.recommender.answering.tables import Run, runs_of
from buyagain.reminders.lift import WINDOW_DAYS, check_window
from buyagain.reminders.listing import DEFAULT_POLICY
from buyagain.reminders.policy import Policy
from buyagain.timing import Forecasts
from buyagain.timing.reminding import MIN_PROBABILITY, is_well_overdue, reminder_days

HOLDOUTS = (0.05, 0.1, 0.2, 0.3, 0.5)
LENGTHS = (21, 28, 42, 56, 84, 112, 140, 182, 224, 273, 364)
# A stretch is replayed only if this share of the history lies before it.
MIN_PAST = 0.25
# The fields of `ReminderLift` that a plan covers.
MEASURES = ("reorder_rate", "orders_per_customer", "revenue_per_customer")


@dataclass(frozen=True)
class ReminderPlan:
    lift: float
    window: int
    # Those who would have had a reminder in the longest stretch replayed, and its days.
    customers: int
    days: int
    # By the share held out, and then by the name of a measure.
    durations: dict[float, dict[str, Duration]]


class _Reminders(NamedTuple):
    """One entry for each purchase that calls for a reminder."""

    customers: IntArray
    bought: IntArray
    runs_out: IntArray
    days: IntArray  # the first on which to send it
    ends: IntArray  # the day on which it or a substitute was bought again
    reorders: IntArray  # that on which the very same product was


def reminder_plan(
    recommender: Recommender,
    lift: float,
    policy: Policy = DEFAULT_POLICY,
    window: int = WINDOW_DAYS,
) -> ReminderPlan:
    """Say in how many days `reminder_lift` has an 80% chance to show `lift`, such as 0.1."""
    check_lift(lift)
    check_window(window)
    timing, end, lookup = recommender.fitted_timing(), recommender.day, recommender.lookup
    lengths = [n for n in LENGTHS if window < n <= (1 - MIN_PAST) * timing.history_days]
    if not lengths:
        raise DataError(
            f"{timing.history_days} days of orders are too few to plan with a window of {window} "
            "days. Give orders from a longer period, or a shorter --window."
        )

    def replayed(run: Run) -> list[FloatArray]:
        forecasts = timing.of(run.histories, recommender.statistics)
        may_write = np.asarray(pc.is_in(run.ids, reachable))
        found = _reminders(forecasts, run.delivered, may_write, policy, end - lengths[-1])
        return [_outcomes(found, forecasts, policy, window, range(end - n, end)) for n in lengths]

    contacts = lookup.contacts()
    parts: list[list[FloatArray]] = []
    for shard in track(lookup.shards(), "Replaying reminders", len(recommender.ledger)):
        reachable = pa.array(_reachable(shard, contacts, policy), pa.string())
        parts += thread_map(replayed, runs_of(recommender, shard, end))
    by_length = [np.hstack(own) for own in zip(*parts, strict=True)]
    if not by_length or not by_length[-1].size:
        raise DataError(
            f"Nobody would have had a reminder in the last {lengths[-1]} days. If your e-mail tool "
            "checks consent, say so with --consent-checked-elsewhere."
        )

    measures: list[list[Measure]] = [
        [(reorders, reminders), (orders, None), (revenue, None)]
        for reminders, reorders, orders, revenue in by_length
    ]
    durations = {
        holdout: {
            name: shortest(zip(lengths, stretches, strict=True), lift, 1 - holdout)
            for name, stretches in zip(MEASURES, zip(*measures, strict=True), strict=True)
        }
        for holdout in sorted({*HOLDOUTS, policy.holdout} - {0})
    }
    return ReminderPlan(lift, window, by_length[-1].shape[1], lengths[-1], durations)


def _reachable(shard: Shard, contacts: pa.Table, policy: Policy) -> Iterator[str]:
    people = consent_of(shard.people, contacts).append_column("email", shard.people["email"])
    for customer, person in zip(shard.customers.to_pylist(), people.to_pylist(), strict=True):
        if not policy.exclusion(
            customer, person["email"], person["consent"], person["unsubscribed"]
        ):
            yield customer


def _reminders(
    forecasts: Forecasts, delivered: BoolArray, may_write: BoolArray, policy: Policy, first_day: int
) -> _Reminders:
    series, owners = forecasts.customers.purchases, owners_of(forecasts.histories.starts)
    ends = series.following_days
    rows = np.flatnonzero((ends >= first_day) & ~delivered & may_write[owners])
    rows = rows[~forecasts.is_durable(rows)]
    fresh, bought = forecasts.from_purchases(rows), series.days[rows]
    dates = fresh.dates(forecasts.timing.horizons(fresh))
    runs_out = bought + 1 + dates.median
    days = reminder_days(bought, runs_out, policy.lead_days)
    columns = owners[rows], bought, runs_out, days, ends[rows], series.reorder_days[rows]
    return _Reminders._make(column[dates.chance >= MIN_PROBABILITY] for column in columns)


def _outcomes(
    found: _Reminders, forecasts: Forecasts, policy: Policy, window: int, stretch: range
) -> FloatArray:
    """Return rows of reminders, reorders, orders and revenue, as `reminder_lift` counts them.

    There is a column for each customer reminded, had reminders begun with the stretch.
    """
    days = np.maximum(found.days, stretch.start)
    sent = (days <= found.ends) & (days <= stretch.stop - window)
    sent &= ~is_well_overdue(found.bought, found.runs_out, stretch.start)
    customers, days, size = found.customers[sent], days[sent], len(forecasts.histories)
    first_days = np.full(size, stretch.stop)
    np.minimum.at(first_days, customers, days)

    # What falls due within one cooldown makes one reminder.
    turns = (days - first_days[customers]) // (policy.cooldown_days + 1)
    messages = customers * np.int64(len(stretch)) + turns
    followed = messages[found.reorders[sent] < days + window]
    counts = [
        np.bincount(np.unique(own) // len(stretch), None, size) for own in (messages, followed)
    ]

    baskets = forecasts.histories.baskets
    buyers = owners_of(baskets.starts)
    later = baskets.days >= first_days[buyers]
    sales = [
        np.bincount(buyers, own, size) for own in (later, later * np.nan_to_num(baskets.totals))
    ]
    return np.array([*counts, *sales], np.float64)[:, first_days < stretch.stop]
