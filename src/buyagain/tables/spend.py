"""What customers have spent, and what an order of theirs will be worth."""

import numpy as np

from buyagain.arrays import FloatArray, owners_of
from buyagain.ledger.histories import Histories
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import Timing

YEAR_DAYS = 365


def spend_days(timing: Timing) -> int:
    """Return how far ahead spend is forecast: a year, or as far as the history can show."""
    return min(YEAR_DAYS, timing.longest_horizon)


def spent_by(histories: Histories) -> FloatArray:
    """Return each customer's spend, net of returns. It is NaN where no amount is known."""
    known = ~np.isnan(histories.amounts)
    owners = owners_of(histories.starts)[known]
    totals = np.bincount(owners, histories.amounts[known], len(histories))
    return np.where(np.bincount(owners, minlength=len(histories)) > 0, totals, np.nan)


def order_values(histories: Histories, statistics: ProductStatistics, day: int) -> FloatArray:
    """Return the expected amount of each customer's coming orders."""
    return spent_by(histories) / np.maximum(np.diff(histories.baskets.starts), 1)
