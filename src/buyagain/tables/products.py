"""Each product's cycle, repeat rates and demand. Sums over separate customers add up."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of, starts_of
from buyagain.features.family import row_numbers
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import GRID
from buyagain.tables.renewals import QUANTILE_WEIGHTS, randomness, renewals_of
from buyagain.timing import USUAL_WINDOW, Forecasts
from buyagain.timing.curve import QUANTILES
from buyagain.timing.cycles import ENOUGH_REPEATERS
from buyagain.timing.habits import H
from buyagain.timing.reminding import reminder_days
from buyagain.timing.shapes import LONGEST

PRODUCTS = pa.schema(
    [
        ("product", pa.string()),
        ("name", pa.string()),
        ("buyers", pa.int64()),
        ("repeat_buyers", pa.int64()),
        ("repeat_rate", pa.float64()),
        ("cycle_days", pa.int32()),
        ("cycle_from", pa.int32()),
        ("cycle_to", pa.int32()),
        ("remind_after_days", pa.int32()),
        ("first_orders", pa.int64()),
        ("second_order_rate", pa.float64()),
        ("expected_units", pa.float64()),
        ("expected_revenue", pa.float64()),
        ("evidence", pa.string()),
        ("durable", pa.bool_()),
        ("on_sale", pa.bool_()),
    ]
)
SUMS = {
    "buyers": "customers",
    "repeat_buyers": "those who bought it on more than one day",
    "returners": "those, and the others by their chance of doing so yet",
    "durable_buyers": "those whom `remind` passes over, as it is seldom bought again",
    "first_orders": "customers' first orders that held it",
    "second_orders": "those followed by another, and the others by their chance of that",
    "reorders": "expected within the window",
    "random_reorders": "those, as far as their buyers keep to no rhythm",
    "recent_reorders": "decayed",
    "recent_units": "what the window would bring at the rate of those",
    "units": "in the expected reorders",
    "priced_units": "those of buyers whose last amount is known",
    "revenue": "from those",
}
S = row_numbers(SUMS)
# Every buyer counts for so many units in the price, which is thus known even where none is due.
PRICE_FLOOR = 1e-4
GAP_KEYS = LONGEST + 1
# Each purchase counts this much less than the next towards a buyer's usual quantity.
QUANTITY_MEMORY = 0.8
# Recent reorders decay over so many days, and are half believed once they are so many.
RECENT_DAYS, RECENT_SHRINKAGE = 21, 15.0
# Up to this randomness the curve answers alone: it knows who has stocked up in a sale.
REGULAR_BELOW = 0.1


class Tally(NamedTuple):
    """Rows of sums, one for each of the sorted keys."""

    keys: IntArray
    sums: FloatArray

    @classmethod
    def of(cls, keys: IntArray, terms: FloatArray) -> "Tally":
        """Add up rows by key. Terms go on a grid first, so that their order changes no digit."""
        distinct, places = np.unique(keys, return_inverse=True)
        sums = [np.bincount(places, np.rint(own / GRID) * GRID, len(distinct)) for own in terms.T]
        return cls(distinct, np.array(sums, np.float64).T)

    def plus(self, other: "Tally") -> "Tally":
        return Tally.of(np.append(self.keys, other.keys), np.vstack([self.sums, other.sums]))


class ProductSums(NamedTuple):
    totals: Tally  # SUMS by product
    gaps: Tally  # expected reorders by product × GAP_KEYS + days after the purchase

    @classmethod
    def total(cls, parts: Iterable["ProductSums"]) -> "ProductSums":
        keys = np.zeros(0, np.int64)
        none = cls(Tally(keys, np.zeros((0, len(SUMS)))), Tally(keys, np.zeros((0, 1))))
        return reduce(lambda a, b: cls(a.totals.plus(b.totals), a.gaps.plus(b.gaps)), parts, none)


def product_sums(forecasts: Forecasts, day: int, within: int = USUAL_WINDOW) -> ProductSums:
    """Add up some customers' purchases before `day`, and what they will reorder `within` days."""
    timing, histories = forecasts.timing, forecasts.histories
    pairs, curves = histories.pairs, forecasts.on(day)
    latest, terms = pairs.rows[1:] - 1, np.zeros((len(SUMS), len(pairs.products)))
    terms[S.buyers], terms[S.durable_buyers] = 1, forecasts.is_durable(latest)
    terms[S.repeat_buyers] = terms[S.returners] = pairs.counts > 1
    waiting = curves.take(once := np.flatnonzero(pairs.counts == 1))
    terms[S.returners, once] = waiting.within(timing.horizons(waiting))

    owners, baskets = owners_of(pairs.starts), histories.baskets
    terms[S.first_orders] = pairs.first == baskets.days[baskets.starts[owners]]
    outlook, returns = forecasts.outlook(day), np.zeros(len(histories))
    returns[outlook.customers] = np.where(outlook.orders > 1, 1, 1 - outlook.lapse_risk)
    terms[S.second_orders] = terms[S.first_orders] * returns[owners]

    habits = forecasts.customers.habits
    reorders = terms[S.reorders] = renewals_of(curves, habits, within).expected
    terms[S.random_reorders] = reorders * randomness(habits[curves.latest, H.spread])
    terms[S.recent_reorders], terms[S.recent_units] = _recent(forecasts, day, within)
    terms[S.units] = reorders * _usual_quantities(forecasts)
    prices = histories.amounts[latest] / histories.quantities[latest]
    terms[S.priced_units] = (terms[S.units] + PRICE_FLOOR) * ~np.isnan(prices)
    terms[S.revenue] = terms[S.priced_units] * np.nan_to_num(prices)

    # The very curves from which `remind` takes the day on which a purchase runs out.
    fresh = forecasts.from_purchases(latest)
    *waits, chance = fresh.dates(timing.horizons(fresh))
    keys = pairs.products.astype(np.int64) * GAP_KEYS + np.array(waits) + 1
    weights = np.maximum(QUANTILE_WEIGHTS * chance, GRID)
    return ProductSums(
        Tally.of(pairs.products, terms.T), Tally.of(keys.ravel(), weights.reshape(-1, 1))
    )


def _usual_quantities(forecasts: Forecasts) -> FloatArray:
    histories = forecasts.histories
    of_row = owners_of(histories.pairs.rows)
    weights = QUANTITY_MEMORY ** (
        histories.pairs.counts[of_row] - forecasts.customers.purchases.times
    )
    return np.bincount(of_row, weights * histories.quantities) / np.bincount(of_row, weights)


def _recent(forecasts: Forecasts, day: int, within: int) -> FloatArray:
    """Return each pair's decayed reorders, and the window's units at their rate."""
    histories, timing, end = forecasts.histories, forecasts.timing, forecasts.statistics.day
    seasons, of_row = timing.products.seasons, owners_of(histories.pairs.rows)
    past = min(timing.history_days, 10 * RECENT_DAYS)
    decay = np.exp(np.arange(-past, 0) / RECENT_DAYS)
    exposure = (decay * seasons.factors(end - past, end).prod(axis=0)).sum()
    coming = seasons.factors(day, day + within).prod(axis=0).sum()
    is_counted = (forecasts.customers.purchases.times > 1) & (histories.days < end)
    weights = is_counted * np.exp(np.minimum(histories.days - end, 0) / RECENT_DAYS)
    units = np.bincount(of_row, weights * histories.quantities)
    return np.array([np.bincount(of_row, weights), units * coming / exposure], np.float64)


def _expected_units(totals: FloatArray) -> FloatArray:
    """Where many buy at random, their product's recent rate says more than their own waits."""
    recent = totals[S.recent_reorders]
    by_chance = totals[S.random_reorders] / (totals[S.reorders] + GRID)
    weight = np.sqrt(np.maximum(by_chance - REGULAR_BELOW, 0) / (1 - REGULAR_BELOW))
    weight *= recent / (recent + RECENT_SHRINKAGE)
    return np.asarray((1 - weight) * totals[S.units] + weight * totals[S.recent_units])


def product_table(
    sums: ProductSums,
    statistics: ProductStatistics,
    on_sale: BoolArray,
    lead_days: int | None = None,
) -> pa.Table:
    """Return a row of PRODUCTS for each product that has sold, those with most buyers first."""
    products, totals = sums.totals.keys, sums.totals.sums.T
    buyers, repeaters, on_sale = totals[S.buyers], totals[S.repeat_buyers], on_sale[products]
    durable = 2 * totals[S.durable_buyers] > buyers
    is_thin = repeaters < ENOUGH_REPEATERS
    median, early, late = _quantiles(sums.gaps)
    remind_after = reminder_days(np.zeros_like(median), median, lead_days)
    units = _expected_units(totals) * on_sale
    with np.errstate(invalid="ignore"):
        second_order_rate = totals[S.second_orders] / totals[S.first_orders]
        revenue = units * totals[S.revenue] / totals[S.priced_units]
    columns = [
        statistics.catalogue.ids.take(products),
        statistics.catalogue.table["name"].take(products),
        buyers,
        repeaters,
        (totals[S.returners] / buyers).round(4),
        *(pa.array(days, mask=durable & is_thin) for days in (median, early, late)),
        pa.array(remind_after, mask=durable | ~on_sale),
        totals[S.first_orders],
        pa.array(second_order_rate.round(4), from_pandas=True),
        units.round(3),
        pa.array(revenue.round(2), from_pandas=True),
        pa.array(["product", "thin"]).take(is_thin.astype(np.int8)),
        durable,
        on_sale,
    ]
    table = pa.table(columns, PRODUCTS.names).cast(PRODUCTS)
    return table.take(np.argsort(-buyers, kind="stable"))


def _quantiles(gaps: Tally) -> IntArray:
    """Return a row for each of QUANTILES, with the days for each product."""
    products, days = np.divmod(gaps.keys, GAP_KEYS)
    starts = starts_of(np.unique(products, return_counts=True)[1])
    running = np.append(0, gaps.sums.cumsum())
    before, after = running[starts[:-1]], running[starts[1:]]
    wanted = before + np.array(QUANTILES)[:, None] * (after - before)
    return np.asarray(days[np.searchsorted(running, wanted) - 1])
