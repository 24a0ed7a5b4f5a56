"""Where each customer stands, in terms that a shop can act on."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import BoolArray, IntArray, owners_of
from buyagain.timing import Forecasts, Outlook
from buyagain.timing.habits import Habit
from buyagain.timing.model import ENOUGH_PURCHASES, LAPSE_DAYS
from buyagain.timing.reminding import (
    DELIVERY_GRACE_DAYS,
    LEAD_DAYS,
    MIN_PROBABILITY,
    is_well_overdue,
    reminder_days,
)
from buyagain.timing.series import NONE

# The lapse risks from which an overdue customer is slipping, and from which one has lapsed.
SLIPPING_RISK, LAPSED_RISK = 0.25, 0.5
# A regular buyer's last gaps lie, on average, within this share of their median,
# and the curve's standard deviation of ln gap is no more than this.
REGULAR_SCATTER, REGULAR_SPREAD = 0.2, 0.35


class Stage(StrEnum):
    """A customer is in the first of these that applies."""

    SUBSCRIBED = "subscribed"
    SLIPPING = "slipping"
    LAPSED = "lapsed"
    DUE = "due"
    NEW = "new"
    ON_SCHEDULE = "on schedule"


class Standing(NamedTuple):
    """One entry a customer."""

    stages: IntArray  # places in Stage
    regular: IntArray  # the latest purchase of what to offer as a subscription, or NONE


def standing_of(
    forecasts: Forecasts,
    outlook: Outlook,
    day: int,
    *,
    offered: BoolArray,
    delivered: BoolArray,
    valuable: BoolArray,
) -> Standing:
    """The marks are for the pairs that may be recommended, the purchases that a subscription
    brought, and the customers who would be worth winning back."""
    histories, timing = forecasts.histories, forecasts.timing
    owners, (current, is_due) = owners_of(histories.pairs.starts), _in_use(forecasts, day, offered)

    def anyone(pairs: IntArray) -> BoolArray:
        return np.bincount(owners[pairs], minlength=len(histories)) > 0

    # The next order, as it looked right after the last.
    rows = histories.baskets.starts[1:] - 1
    fresh = timing.orders.curves(
        forecasts.customers.by_order(), forecasts.statistics, rows, outlook.last + 1, seasonal=False
    )
    expected, away = fresh.dates(timing.horizons(fresh)), day - outlook.last - 1
    overdue = away - np.maximum(expected.late, expected.median + LEAD_DAYS)

    has_returned, is_likely_gone = outlook.orders > 1, outlook.lapse_risk >= LAPSED_RISK
    is_idle = (away > expected.median) & ~anyone(current)
    is_long_gone = has_returned & is_likely_gone & (overdue > LAPSE_DAYS)
    is_gone = is_long_gone | (is_idle & is_likely_gone & ((overdue > 0) | ~has_returned))
    is_at_risk = has_returned & (overdue > 0) & (outlook.lapse_risk >= SLIPPING_RISK)
    # Someone who shops every week always has a product due, and needs no prompt.
    has_just_ordered = away < np.minimum(expected.median, LEAD_DAYS)
    is_subscribed = anyone(_subscriptions(forecasts, delivered, day))
    applies = {
        Stage.SUBSCRIBED: is_subscribed,
        Stage.SLIPPING: is_at_risk & valuable & ~is_long_gone,
        Stage.LAPSED: is_gone,
        Stage.DUE: is_idle | (anyone(current[is_due]) & ~has_just_ordered),
        Stage.NEW: ~has_returned,
        Stage.ON_SCHEDULE: has_returned,
    }
    stages = np.argmax([applies[stage] for stage in Stage], axis=0)
    current = current[~(is_subscribed | is_gone)[owners[current]]]
    return Standing(stages, _steadiest(forecasts, current, delivered))


def _in_use(forecasts: Forecasts, day: int, offered: BoolArray) -> tuple[IntArray, BoolArray]:
    """Return the pairs whose reminder is still to come or only lately due, and mark the latter."""
    pairs, curves = forecasts.histories.pairs, forecasts.on(day)
    latest = pairs.rows[1:] - 1
    chosen = np.flatnonzero(offered & ~forecasts.is_durable(latest) & (curves.latest == latest))
    runs_out, last = forecasts.runs_out(latest[chosen]), pairs.last[chosen]
    kept = np.flatnonzero(~is_well_overdue(last, runs_out, day))
    curves = curves.take(chosen[kept])
    kept = kept[curves.within(forecasts.timing.horizons(curves)) >= MIN_PROBABILITY]
    return chosen[kept], reminder_days(last[kept], runs_out[kept]) <= day


def _steadiest(forecasts: Forecasts, chosen: IntArray, delivered: BoolArray) -> IntArray:
    """Of the chosen pairs that are regular, return each customer's most bought, as a purchase."""
    pairs = forecasts.histories.pairs
    latest = pairs.rows[1:] - 1
    habits = forecasts.customers.habits[latest[chosen]].T
    chosen = chosen[
        (pairs.counts[chosen] >= ENOUGH_PURCHASES)
        & (habits[Habit.gap_scatter] <= REGULAR_SCATTER * habits[Habit.median_gap])
        & (habits[Habit.spread] <= REGULAR_SPREAD)
        & ~delivered[latest[chosen]]
    ]
    chosen = chosen[np.argsort(-pairs.counts[chosen], kind="stable")]
    customers, firsts = np.unique(owners_of(pairs.starts)[chosen], return_index=True)
    regular = np.full(len(forecasts.histories), NONE)
    regular[customers] = latest[chosen[firsts]]
    return regular


def _subscriptions(forecasts: Forecasts, delivered: BoolArray, day: int) -> IntArray:
    """Return the pairs with a delivery whose successor is not yet late."""
    rows, days = np.flatnonzero(delivered), forecasts.histories.days
    pairs = owners_of(forecasts.histories.pairs.rows)[rows]
    follows = np.diff(pairs, prepend=NONE) == 0
    usual = forecasts.customers.habits[rows, Habit.usual_gap]
    intervals = np.where(follows, np.diff(days[rows], prepend=0), usual)
    return np.asarray(pairs[day <= days[rows] + intervals + DELIVERY_GRACE_DAYS])
