"""Where each customer stands, in terms that a shop can act on."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from buyagain.arrays import BoolArray, IntArray, owners_of
from buyagain.timing import Forecasts, Outlook
from buyagain.timing.habits import H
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
    pairs, owners = histories.pairs, owners_of(histories.pairs.starts)
    latest = pairs.rows[1:] - 1

    def anyone(chosen: IntArray) -> BoolArray:
        return np.bincount(owners[chosen], minlength=len(histories)) > 0

    # The purchases that `remind` has still to speak of, or has only lately spoken of.
    curves = forecasts.on(day)
    current = np.flatnonzero(offered & ~forecasts.is_durable(latest) & (curves.latest == latest))
    runs_out, last = forecasts.runs_out(latest[current]), pairs.last[current]
    kept = np.flatnonzero(~is_well_overdue(last, runs_out, day))
    curves = curves.take(current[kept])
    kept = kept[curves.within(timing.horizons(curves)) >= MIN_PROBABILITY]
    is_due = reminder_days(last[kept], runs_out[kept]) <= day
    current = current[kept]

    # The next order, as it looked right after the last.
    rows = histories.baskets.starts[1:] - 1
    fresh = timing.orders.curves(
        forecasts.customers.by_order(), forecasts.statistics, rows, outlook.last + 1, seasonal=False
    )
    expected, away = fresh.dates(timing.horizons(fresh)), day - outlook.last - 1
    overdue = away - np.maximum(expected.late, expected.median + LEAD_DAYS)
    is_idle = (away > expected.median) & ~anyone(current)
    is_slipping = (
        (outlook.orders > 1)
        & valuable
        & (outlook.lapse_risk >= SLIPPING_RISK)
        & (overdue > 0)
        & ((overdue <= LAPSE_DAYS) | (outlook.lapse_risk < LAPSED_RISK))
    )
    is_gone = (
        is_idle & (outlook.lapse_risk >= LAPSED_RISK) & ((overdue > 0) | (outlook.orders == 1))
    )
    # Someone who shops every week always has a product due, and needs no prompt.
    has_just_ordered = away < np.minimum(expected.median, LEAD_DAYS)
    is_subscribed = anyone(_subscriptions(forecasts, delivered, day))
    applies = [
        is_subscribed,
        is_slipping,
        is_gone,
        (anyone(current[is_due]) & ~has_just_ordered) | is_idle,
        outlook.orders == 1,
        np.ones(len(histories), bool),
    ]

    habits = forecasts.customers.habits[latest[current]].T
    is_regular = (
        (pairs.counts[current] >= ENOUGH_PURCHASES)
        & (habits[H.gap_scatter] <= REGULAR_SCATTER * habits[H.median_gap])
        & (habits[H.spread] <= REGULAR_SPREAD)
        & ~delivered[latest[current]]
        & ~(is_subscribed | is_gone)[owners[current]]
    )
    chosen, regular = current[is_regular], np.full(len(histories), NONE)
    chosen = chosen[np.argsort(-pairs.counts[chosen], kind="stable")]
    customers, firsts = np.unique(owners[chosen], return_index=True)
    regular[customers] = latest[chosen[firsts]]
    return Standing(np.argmax(applies, axis=0), regular)


def _subscriptions(forecasts: Forecasts, delivered: BoolArray, day: int) -> IntArray:
    """Return the pairs with a delivery whose successor is not yet late."""
    rows, days = np.flatnonzero(delivered), forecasts.histories.days
    pairs = owners_of(forecasts.histories.pairs.rows)[rows]
    follows, usual = (
        np.diff(pairs, prepend=NONE) == 0,
        forecasts.customers.habits[rows, H.usual_gap],
    )
    intervals = np.where(follows, np.diff(days[rows], prepend=0), usual)
    return np.asarray(pairs[day <= days[rows] + intervals + DELIVERY_GRACE_DAYS])
