"""Refuse to remind by a wrong clock, or from orders that are old or have a hole."""

import math
from collections.abc import Collection, Iterable
from datetime import date

import numpy as np

from buyagain.days import WEEK, to_date, to_day
from buyagain.errors import DataError
from buyagain.ledger.shard import Shard
from buyagain.messages.policy import Policy
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.storage.version import Contents

# A hole matters until most of those who ordered in it are due again anyway.
RECENT_DAYS = 35
# The weeks before those show how many orders the shop usually has.
USUAL_WEEKS = 12
MIN_USUAL_WEEKS = 2
# A hole is longer than a holiday weekend, and has so few orders that chance does not explain it.
MIN_HOLE_DAYS = 5
HOLE_SHARE = 0.2
MIN_LOG_LIKELIHOOD_RATIO = 12.0


def today_for(model: Contents, last_list: int = 0) -> date:
    """Return this machine's date, or the next if a shop to the east has orders on that already."""
    today, newest = to_day(date.today()), model.statistics.day - 1
    today += newest == today + 1
    fetched = [to_day(own["fetched"]) - 1 for own in model.sources.values() if "fetched" in own]
    known = {"an order": newest, "a list": last_list, "the shop's clock": max(fetched, default=0)}
    for what, day in known.items():
        if day > today:
            raise DataError(
                f"This machine's date is {date.today()}, but {what} shows that {to_date(day)} has "
                "come. Set the clock right, or name the day with --at."
            )
    return to_date(today)


def was_just_fetched(model: Contents, day: int, policy: Policy) -> bool:
    """A shop that has just been asked has no orders but these, however quiet it has been."""
    fetched = [memory.get("fetched") for memory in model.sources.values()]
    return bool(fetched) and all(on and day - to_day(on) <= policy.max_age_days for on in fetched)


def check_freshness(newest: int, shards: Iterable[Shard], day: int, policy: Policy) -> None:
    """`newest` is the day of the model's newest order, and `shards` have the live orders too."""
    first = day - RECENT_DAYS - WEEK * USUAL_WEEKS
    is_open = ~_marked(policy.closed, first, day)
    closed_since = np.count_nonzero(~is_open[max(newest + 1 - first, 0) :])
    if day - newest - closed_since > policy.max_age_days:
        raise DataError(
            f"The model's newest order is from {to_date(newest)}, {day - newest} days before "
            f"{to_date(day)}, so people who have reordered since would be reminded. Take in newer "
            "orders with `buyagain update`, or raise --max-age-days if there have been none."
        )
    orders, began = np.zeros(day - first, np.int64), day
    for shard in shards:
        days = shard.histories.baskets.days
        orders += np.bincount(days[(days >= first) & (days < day)] - first, minlength=len(orders))
        began = int(days.min(initial=began))
    expected = np.where(is_open, _usual_orders(orders[max(began - first, 0) :]), 0.0)
    expected[: max(began - first, 0)] = 0
    if hole := _deepest_hole(orders, expected, max(MIN_HOLE_DAYS, policy.max_age_days + 1)):
        start, end = to_date(first + hole.start), to_date(first + hole.stop - 1)
        raise DataError(
            f"From {start} to {end} the model has {orders[hole].sum():,} order(s), where this shop "
            f"usually has about {expected[hole].sum():,.0f}, so people who reordered then would be "
            "reminded. Take in an export of those days with `buyagain update`. If the shop was "
            f"really closed, add --closed {start}..{end}."
        )


def _marked(periods: Collection[str], first: int, end: int) -> BoolArray:
    days, marked = np.arange(first, end), np.zeros(end - first, bool)
    for period in [periods] if isinstance(periods, str) else periods:
        start, _, last = str(period).partition("..")
        marked |= (days >= to_day(start)) & (days <= to_day(last or start))
    return marked


def _usual_orders(orders: IntArray) -> float:
    """Return a day's orders in the median week that had any: neither a sale nor a hole moves it."""
    weeks = orders[len(orders) % WEEK :].reshape(-1, WEEK).sum(axis=1)
    if len(weeks) < MIN_USUAL_WEEKS or not weeks.any():
        return 0.0
    return float(np.median(weeks[weeks > 0]) * min(1, 2 * (weeks > 0).mean()) / WEEK)


def _deepest_hole(orders: IntArray, expected: FloatArray, min_days: int) -> slice | None:
    """Return the run of days, ending among the recent ones, that is least likely by chance."""
    best, hole = MIN_LOG_LIKELIHOOD_RATIO, None
    had, due, open_days = (
        np.append(0, np.cumsum(own)).tolist() for own in (orders, expected, expected > 0)
    )
    for end in range(len(orders) - RECENT_DAYS + 1, len(orders) + 1):
        for start in range(end - min_days + 1):
            seen, usual = had[end] - had[start], due[end] - due[start]
            if open_days[end] - open_days[start] >= min_days and seen < HOLE_SHARE * usual:
                ratio = usual - seen + (seen * math.log(seen / usual) if seen else 0)  # Poisson's
                if ratio > best:
                    best, hole = ratio, slice(start, end)
    return hole
