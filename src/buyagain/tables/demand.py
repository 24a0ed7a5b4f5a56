"""The units of each product that its buyers will reorder within a window."""

import numpy as np

from buyagain.features.family import row_numbers
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.statistics.sums import GRID
from buyagain.tables.renewals import randomness, renewals_of
from buyagain.timing import Curves, Forecasts
from buyagain.timing.habits import Habit
from buyagain.timing.seasons import SALE_FROM
from buyagain.timing.series import NONE

DEMAND_SUMS = {
    "reorders": "expected within the window",
    "random_reorders": "those, as far as their buyers keep to no rhythm",
    "units": "in those, at each buyer's usual quantity",
    "sale_units": "those of them that fall in a sale",
    "priced_units": "those of buyers whose last amount is known",
    "revenue": "from those",
    "recent_reorders": "decayed",
    "recent_units": "what the window would bring at the rate of those",
    "bought_in_sale": "in past reorders during a sale, over other buyers' usual quantity",
    "bought_before": "likewise, in the purchases before those",
}
D = row_numbers(DEMAND_SUMS)
# Each purchase counts this much less than the next towards a buyer's usual quantity.
QUANTITY_MEMORY = 0.8
# Recent reorders decay over so many days, and are half believed once they are so many.
RECENT_DAYS, RECENT_SHRINKAGE = 21, 15.0
# Up to this randomness the curve answers alone: it knows who has stocked up in a sale.
REGULAR_BELOW = 0.1
# The purchases that "nobody buys more in a sale" is worth.
SALE_SHRINKAGE = 20.0
# Every buyer counts for so many units in the price, which is thus known even where none is due.
PRICE_FLOOR = 1e-4


def demand_terms(forecasts: Forecasts, curves: Curves, day: int, within: int) -> FloatArray:
    """Return a row for each of DEMAND_SUMS and a column for each pair, given its curve."""
    histories, timing = forecasts.histories, forecasts.timing
    habits, series, pairs = (
        forecasts.customers.habits,
        forecasts.customers.purchases,
        histories.pairs,
    )
    of_row, terms = owners_of(pairs.rows), np.zeros((len(DEMAND_SUMS), len(curves)))
    seasons = timing.products.seasons
    coming = seasons.factors(day, day + within)
    busy = coming.prod(axis=0)

    terms[D.reorders] = renewals_of(curves, habits, within).expected
    terms[D.random_reorders] = terms[D.reorders] * randomness(habits[curves.latest, Habit.spread])
    weights = QUANTITY_MEMORY ** (pairs.counts[of_row] - series.times)
    usual = np.bincount(of_row, weights * histories.quantities) / np.bincount(of_row, weights)
    terms[D.units] = terms[D.reorders] * usual
    terms[D.sale_units] = terms[D.units] * busy[coming[1] >= SALE_FROM].sum() / busy.sum()
    prices = (histories.amounts / histories.quantities)[pairs.rows[1:] - 1]
    terms[D.priced_units] = (terms[D.units] + PRICE_FLOOR) * ~np.isnan(prices)
    terms[D.revenue] = terms[D.priced_units] * np.nan_to_num(prices)

    # Live orders are left out of the rate, since their days may not be complete.
    end, past = forecasts.statistics.day, min(timing.history_days, 10 * RECENT_DAYS)
    decay = np.exp(np.arange(-past, 0) / RECENT_DAYS)
    exposure = (decay * seasons.factors(end - past, end).prod(axis=0)).sum()
    ages = end - histories.days
    weights = ((series.times > 1) & (ages > 0)) * np.exp(-np.abs(ages) / RECENT_DAYS)
    terms[D.recent_reorders] = np.bincount(of_row, weights)
    recent_units = np.bincount(of_row, weights * histories.quantities)
    terms[D.recent_units] = recent_units * busy.sum() / exposure

    rows = np.flatnonzero(series.in_sale & (series.previous != NONE))
    for name, own in (D.bought_in_sale, rows), (D.bought_before, series.previous[rows]):
        terms[name] = np.bincount(of_row[rows], np.exp(habits[own, Habit.quantity]), len(curves))
    return terms


def expected_units(totals: FloatArray) -> FloatArray:
    """Return each product's units, given its DEMAND_SUMS as a column.

    Where many buy at random, their product's recent rate says more than their own waits do.
    """
    in_sale, before = totals[[D.bought_in_sale, D.bought_before]].sum(axis=1) + SALE_SHRINKAGE
    by_curve = totals[D.units] + totals[D.sale_units] * (in_sale / before - 1)
    by_chance = totals[D.random_reorders] / (totals[D.reorders] + GRID)
    weight = np.sqrt(np.clip((by_chance - REGULAR_BELOW) / (1 - REGULAR_BELOW), 0, 1))
    weight *= totals[D.recent_reorders] / (totals[D.recent_reorders] + RECENT_SHRINKAGE)
    return np.asarray((1 - weight) * by_curve + weight * totals[D.recent_units])


def unit_prices(totals: FloatArray) -> FloatArray:
    """Return what each product's coming buyers last paid for a unit, or NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray(totals[D.revenue] / totals[D.priced_units])
