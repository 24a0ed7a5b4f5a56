"""How long an experiment must run, judged from the shop's own recent weeks."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from buyagain.experiments.power import Duration, Measure, check_lift, shortest
from buyagain.experiments.results import click_through
from buyagain.experiments.sales import Sales
from buyagain.experiments.schedule import check_share
from buyagain.ledger.shard import Shard
from buyagain.state.experiments import first_logged_day, tallies

if TYPE_CHECKING:
    from buyagain.state.store import State

# Whole weeks, so that every weekday counts alike.
LENGTHS = (7, 14, 21, 28, 42, 56, 84)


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
    check_lift(lift)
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
    return shortest(((days, measured(days)) for days in LENGTHS if days <= on_record), lift, share)
