"""The day on which `remind`, and each simpler rule, would remind of a purchase."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from buyagain.evaluation.due_methods import FIXED_DELAY
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.timing import USUAL_WINDOW, Forecasts
from buyagain.timing.habits import Habit
from buyagain.timing.reminding import (
    LEAD_DAYS,
    MIN_PROBABILITY,
    bundling_days,
    is_subscribed,
    reminder_days,
)
from buyagain.timing.series import NEVER, product_series

OURS, FIXED = "remind", f"{FIXED_DELAY} days"
BY_PRODUCT, OWN_GAP = "best delay by product", "own mean gap"
DESCRIPTIONS = {
    OURS: "buyagain’s list, with its defaults",
    FIXED: f"A week before {FIXED_DELAY} days have passed",
    BY_PRODUCT: "The delay that had worked best for each product",
    OWN_GAP: "A week before the customer’s mean gap is up",
}
# A reminder reaches a reorder that comes at most this many days later.
WINDOW_DAYS = 14
LONGEST_DELAY = 365
# A product with fewer gaps than this takes the whole shop's best delay.
MIN_GAPS = 10


class Rule(NamedTuple):
    first_days: IntArray  # NEVER for no reminder
    bundled_from: IntArray
    # Where messages must be cut, the lowest go: by probability, or else by times bought.
    priorities: FloatArray


class Purchases(NamedTuple):
    """One entry for each purchase whose wait was open in the period."""

    customers: IntArray  # hashes
    ends: IntArray  # the day on which it or a substitute was bought again, or NEVER
    reorders: IntArray  # the same, but NEVER where a subscription brought either
    rules: dict[str, Rule]

    @classmethod
    def joined(cls, parts: Sequence["Purchases"]) -> "Purchases":
        *columns, rules = zip(*parts, strict=True)
        customers, ends, reorders = map(np.concatenate, columns)
        by_name = {name: zip(*(own[name] for own in rules), strict=True) for name in rules[0]}
        joined = {name: Rule._make(map(np.concatenate, own)) for name, own in by_name.items()}
        return cls(customers, ends, reorders, joined)


def best_delays(past: Histories, size: int) -> IntArray:
    """Return the days after a purchase at which a reminder would have reached the most reorders."""
    series = product_series(past)
    gaps = series.reorder_days.astype(np.int64) - series.days
    products, gaps = series.products[gaps <= LONGEST_DELAY], gaps[gaps <= LONGEST_DELAY]

    def best(own: IntArray) -> int:
        by_day = np.bincount(own, minlength=LONGEST_DELAY + WINDOW_DAYS + 1).cumsum()
        reached = (by_day[WINDOW_DAYS:] - by_day[:-WINDOW_DAYS])[1:]
        ties = np.flatnonzero(reached == reached.max())
        return 1 + int(ties[len(ties) // 2])

    delays, counts = np.full(size, best(gaps)), np.bincount(products, minlength=size)
    by_product, ends = gaps[np.argsort(products, kind="stable")], counts.cumsum()
    for product in np.flatnonzero(counts >= MIN_GAPS):
        delays[product] = best(by_product[ends[product] - counts[product] : ends[product]])
    return delays


def purchases_of(
    forecasts: Forecasts, delivered: BoolArray, delays: IntArray, period: range
) -> Purchases:
    """Each reminder's day rests only on the purchases before it."""
    histories, customers = forecasts.histories, forecasts.customers
    series = customers.purchases
    rows = np.flatnonzero(series.following_days >= period.start)
    bought, ends, habits = series.days[rows], series.following_days[rows], customers.habits[rows]
    own_gaps = habits[:, Habit.days_held] / np.maximum(habits[:, Habit.purchases] - 1, 1)
    mean_gaps = np.rint(np.where(own_gaps > 0, own_gaps, habits[:, Habit.product_gap])).astype(
        np.int64
    )
    expected = {
        OURS: forecasts.runs_out(rows),
        FIXED: bought + FIXED_DELAY,
        BY_PRODUCT: bought + delays[series.products[rows]] + LEAD_DAYS,
        OWN_GAP: bought + mean_gaps,
    }

    rules, is_durable = {}, forecasts.is_durable(rows)
    for name, runs_out in expected.items():
        days, early = reminder_days(bought, runs_out), bundling_days(bought, runs_out)
        if name == BY_PRODUCT:  # its delay is the best as it stands, however short
            days, early = runs_out - LEAD_DAYS, np.minimum(early, runs_out - LEAD_DAYS)
        sent = (days >= period.start) & (early < period.stop) & (early <= ends) & ~is_durable
        for n in np.flatnonzero(sent) if delivered.any() else ():
            sent[n] = not is_subscribed(customers, delivered, rows[n], days[n])
        priorities = habits[:, Habit.purchases].astype(float)
        if name == OURS:
            curves = forecasts.as_of(rows[sent], early[sent])
            priorities[sent] = curves.within(USUAL_WINDOW)
            sent[sent] = curves.within(forecasts.timing.horizons(curves)) >= MIN_PROBABILITY
        rules[name] = Rule(np.where(sent, days, NEVER), early, priorities)
    is_scheduled = delivered[rows] | delivered[series.following[rows]]
    keys = histories.keys[owners_of(histories.starts)[rows]].astype(np.int64)
    return Purchases(keys, ends, np.where(is_scheduled, NEVER, ends), rules)
