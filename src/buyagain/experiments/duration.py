"""How long an experiment must run, judged from the shop's own recent weeks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from buyagain.errors import UsageError
from buyagain.experiments.results import MIN_ACTIVE, Measure, click_through
from buyagain.experiments.sales import Sales
from buyagain.experiments.schedule import check_share
from buyagain.ledger.shard import Shard
from buyagain.state.experiments import first_logged_day, tallies
from buyagain.statistics.lift import customers_needed, rate_of

if TYPE_CHECKING:
    from buyagain.state.store import State

# Whole weeks, so that every weekday counts alike.
LENGTHS = (7, 14, 21, 28, 42, 56, 84)


@dataclass(frozen=True)
class Duration:
    """The days in which a test has an 80% chance to detect the lift; None if there is no record.

    Where no stretch on record would have been enough, `at_least` is set and `days` assumes that
    every further week tells as much as those. It tells less, since the same customers return.
    """

    days: int | None
    at_least: bool = False


def durations(
    state: "State",
    shards: Iterable[Shard],
    orders_until: int,
    today: int,
    lift: float = 0.05,
    share: float = 0.5,
) -> dict[str, Duration]:
    """Return a duration for each goal.

    Clicks come from the widget's log before `today`, sales from the days before `orders_until`.
    Everyone who ordered in the last twelve weeks is taken to open the page.
    """
    if not 0.001 <= lift <= 10:
        raise UsageError(f"The lift is {lift:.2%}. Give one from 0.1% to 1000%.")
    check_share(share)
    logged_from = first_logged_day(state)
    logged = 0 if logged_from is None else today - logged_from

    def clicks(days: int) -> Measure:
        return click_through(tallies(state, range(today - days, today)))

    found = {"click-through": _shortest(clicks, logged, lift, share)}
    sales = Sales.of(shards, orders_until - LENGTHS[-1], orders_until - 1)
    customers = pc.unique(sales.customers)

    def bought(goal: str, days: int) -> Measure:
        return sales.totals(customers, orders_until - days).get(goal, np.zeros(0)), None

    for goal in ("orders", "revenue"):
        found[goal] = _shortest(
            partial(bought, goal), orders_until - sales.known_days.start, lift, share
        )
    return found


def _shortest(
    measured: Callable[[int], Measure], on_record: int, lift: float, share: float
) -> Duration:
    """Measure the variance at each length, as repeat visits make it fall slower than 1 / days."""
    duration = Duration(None)
    for days in (length for length in LENGTHS if length <= on_record):
        values, per = measured(days)
        rate = rate_of(values, per)
        if rate is None or not rate.value:
            continue
        shortfall = max(
            customers_needed(rate, lift, share) / rate.customers,
            MIN_ACTIVE / (np.count_nonzero(values) * min(share, 1 - share)),
        )
        if shortfall <= 1:
            return Duration(days)
        duration = Duration(7 * math.ceil(days * shortfall / 7), at_least=True)
    return duration
