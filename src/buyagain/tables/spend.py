"""What customers have spent, and what an order of theirs will be worth."""

import math

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.statistics import sums as s
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import Timing

YEAR_DAYS = 365
# What the shop's usual order is worth, in a customer's own orders.
SHOP_WEIGHT = 0.4
# An order counts as at most this many of the customer's typical ones, times a power of their
# number, since a large order is less of a freak among many.
LARGEST_ORDER, ORDERS_POWER = 7.0, 0.3


def spend_days(timing: Timing) -> int:
    """Return how far ahead spend is forecast: a year, or as far as the history can show."""
    return min(YEAR_DAYS, timing.longest_horizon)


def spent_by(histories: Histories) -> FloatArray:
    """Return each customer's spend, net of returns. It is NaN where no amount is known."""
    known = ~np.isnan(histories.amounts)
    owners = owners_of(histories.starts)[known]
    totals = np.bincount(owners, histories.amounts[known], len(histories))
    return np.where(np.bincount(owners, minlength=len(histories)) > 0, totals, np.nan)


def order_values(histories: Histories, statistics: ProductStatistics) -> FloatArray:
    """Return the expected amount of each customer's coming orders, or NaN without amounts."""
    usual, baskets = statistics.derived(usual_order), histories.baskets
    known = ~np.isnan(baskets.totals)
    owners, totals = owners_of(baskets.starts)[known], baskets.totals[known].astype(np.float64)
    counts = np.bincount(owners, minlength=len(histories))

    def shrunk(values: FloatArray, prior: float, weight: float) -> FloatArray:
        return (np.bincount(owners, values, len(histories)) + weight * prior) / (counts + weight)

    typical = np.exp(shrunk(np.log(np.maximum(totals, usual / 100)), math.log(usual), 1))
    largest = LARGEST_ORDER * typical * counts**ORDERS_POWER
    return shrunk(totals.clip(0, largest[owners]), usual, SHOP_WEIGHT)


def usual_order(statistics: ProductStatistics) -> float:
    """Return the amount of the shop's mean order, had each line its product's usual amount."""
    purchases, priced = statistics.column(s.PURCHASES), statistics.column(s.PRICED)
    if not (known := priced > 0).any():
        return math.nan
    prices = statistics.column(s.LOG_PRICE)[known] / priced[known]
    quantities = statistics.column(s.LOG_QUANTITY)[known] / purchases[known]
    line = math.fsum(priced[known] * np.exp(prices + quantities)) / priced.sum()
    return float(line * purchases.sum() / statistics.shop_total(s.PURCHASES))
