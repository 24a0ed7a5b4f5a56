"""When a purchase calls for a reminder. The list and its backtest both go by this."""

import numpy as np
import pyarrow.compute as pc

from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.ledger.ids import codes_in
from buyagain.ledger.records import day_numbers
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray, IntArray, owners_of
from buyagain.timing.habits import Habit
from buyagain.timing.series import NONE
from buyagain.timing.waits import Customers

# The end of a long cycle is less certain, so the default notice is an eighth of it, within bounds.
CYCLE_TO_LEAD, LEAD_DAYS, LONGEST_LEAD_DAYS = 8, 7, 14
MAX_LEAD_DAYS = 28  # that a user may ask for
COOLDOWN_DAYS, MAX_PRODUCTS = 14, 3
# Of a reorder within the horizon, which follows the cycle as no fixed window could.
MIN_PROBABILITY = 0.02
# A reminder also holds what falls due this soon, which its cooldown would otherwise make late.
BUNDLE_DAYS = 7
OVERDUE_DAYS = 28
# A subscription has ended once its next delivery is this many days late.
DELIVERY_GRACE_DAYS = 7


def reminder_days(bought: IntArray, runs_out: IntArray, lead_days: int | None = None) -> IntArray:
    """Return the first day on which to remind: ahead of running out, but never before half way."""
    by_cycle = np.clip((runs_out - bought) // CYCLE_TO_LEAD, LEAD_DAYS, LONGEST_LEAD_DAYS)
    return _days_before(bought, runs_out, by_cycle if lead_days is None else lead_days)


def bundling_days(bought: IntArray, runs_out: IntArray, lead_days: int | None = None) -> IntArray:
    """Return the first day on which a purchase joins a reminder that is going out anyway."""
    days = LONGEST_LEAD_DAYS if lead_days is None else lead_days + BUNDLE_DAYS
    return _days_before(bought, runs_out, days)


def _days_before(bought: IntArray, runs_out: IntArray, days: IntArray | int) -> IntArray:
    half_way = np.maximum((bought + runs_out + 1) // 2, bought + 1)
    return np.asarray(np.maximum(runs_out - days, half_way))


def is_well_overdue(bought: IntArray, runs_out: IntArray, day: int) -> BoolArray:
    """Mark what ran out over half a cycle ago, and over OVERDUE_DAYS ago."""
    return np.asarray(day > runs_out + np.maximum((runs_out - bought) // 2, OVERDUE_DAYS))


def deliveries(shard: Shard, histories: Histories, catalogue: Catalogue) -> BoolArray:
    """Mark the rows that a subscription brought, in histories of all the shard's customers."""
    lines = shard.lines
    if "subscription" not in lines.column_names:
        return np.zeros(len(histories.days), bool)
    lines = lines.filter(pc.field("subscription"))

    def keys(customers: IntArray, products: IntArray, days: IntArray) -> IntArray:
        return ((customers.astype(np.int64) * len(catalogue) + products) << 22) + days

    brought = keys(
        codes_in(lines["customer"], shard.customers),
        codes_in(lines["product"], catalogue.ids),
        day_numbers(lines["date"]),
    )
    return np.isin(keys(owners_of(histories.starts), histories.products, histories.days), brought)


def is_subscribed(customers: Customers, delivered: BoolArray, row: int, day: int) -> bool:
    """Whether a subscription brought this purchase, or still runs beside it on `day`."""
    if delivered[row]:
        return True
    series = customers.purchases
    latest: list[int] = []
    while len(latest) < 2 and (row := series.previous[row]) != NONE:
        if delivered[row]:
            latest.append(row)
    if not latest:
        return False
    last, first = series.days[latest[0]], series.days[latest[-1]]
    interval = last - first or customers.habits[latest[0], Habit.usual_gap]
    return bool(day <= last + interval + DELIVERY_GRACE_DAYS)
