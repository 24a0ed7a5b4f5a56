"""Each product's cycle, repeat rates and demand. Sums over separate customers add up."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.features.family import row_numbers
from buyagain.messages.kinds.refill import reminder_days
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of, starts_of
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import GRID
from buyagain.tables.demand import DEMAND_SUMS, demand_terms, expected_units, unit_prices
from buyagain.tables.renewals import QUANTILE_WEIGHTS
from buyagain.timing import USUAL_WINDOW, Forecasts
from buyagain.timing.curve import QUANTILES
from buyagain.timing.cycles import ENOUGH_REPEATERS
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
}
S = row_numbers(SUMS)
GAP_KEYS = LONGEST + 1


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
    totals: Tally  # SUMS and then DEMAND_SUMS, by product
    gaps: Tally  # expected reorders by product × GAP_KEYS + days after the purchase

    @classmethod
    def total(cls, parts: Iterable["ProductSums"]) -> "ProductSums":
        keys = np.zeros(0, np.int64)
        none = cls(
            Tally(keys, np.zeros((0, len(SUMS) + len(DEMAND_SUMS)))), Tally(keys, np.zeros((0, 1)))
        )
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

    # The very curves from which `remind` takes the day on which a purchase runs out.
    fresh = forecasts.from_purchases(latest)
    *waits, chance = fresh.dates(timing.horizons(fresh))
    keys = pairs.products.astype(np.int64) * GAP_KEYS + np.array(waits) + 1
    weights = np.maximum(QUANTILE_WEIGHTS * chance, GRID)
    terms = np.vstack([terms, demand_terms(forecasts, curves, day, within)])
    return ProductSums(
        Tally.of(pairs.products, terms.T), Tally.of(keys.ravel(), weights.reshape(-1, 1))
    )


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
    units = expected_units(totals[len(SUMS) :]) * on_sale
    revenue = units * unit_prices(totals[len(SUMS) :])
    with np.errstate(invalid="ignore"):
        second_order_rate = totals[S.second_orders] / totals[S.first_orders]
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
