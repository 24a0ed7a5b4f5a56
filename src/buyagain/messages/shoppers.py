"""Customers as the kinds of message and the tables see them: with their curves and deliveries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import LONG_AGO, Histories
from buyagain.ledger.ids import codes_in
from buyagain.ledger.records import day_numbers
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray, IntArray, owners_of
from buyagain.numeric.parallel import thread_map
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import Forecasts, Timing
from buyagain.timing.habits import Habit
from buyagain.timing.series import NONE

Result = TypeVar("Result")

# A subscription has ended once its next delivery is this many days late.
DELIVERY_GRACE_DAYS = 7


@dataclass
class Shoppers:
    """A few customers, each with a purchase. The arrays have an entry for each purchase."""

    ids: pa.StringArray
    forecasts: Forecasts
    delivered: BoolArray  # a subscription brought it

    @cached_property
    def owners(self) -> IntArray:
        return owners_of(self.forecasts.histories.starts)

    @cached_property
    def subscribed_until(self) -> IntArray:
        """The last day of any subscription that had brought this product, or a substitute."""
        series, until = self.forecasts.customers.purchases, np.full(len(self.delivered), LONG_AGO)
        if not self.delivered.any():
            return until
        # Each purchase points at an earlier one, until all point at a delivery or at a first one.
        rows = np.arange(len(until))
        last = np.where(self.delivered | (series.previous == NONE), rows, series.previous)
        while (last != last[last]).any():
            last = last[last]
        before = last[series.previous[last]]
        has_two = (series.previous[last] != NONE) & self.delivered[before]
        gaps = np.where(has_two, series.days[last] - series.days[before], 0)
        gaps = np.where(gaps > 0, gaps, self.forecasts.customers.habits[last, Habit.usual_gap])
        return np.where(self.delivered[last], series.days[last] + gaps + DELIVERY_GRACE_DAYS, until)


def map_shoppers(
    work: Callable[[Shoppers], Result],
    shard: Shard,
    known: Histories,
    timing: Timing,
    statistics: ProductStatistics,
    chosen: BoolArray | None = None,
) -> Iterator[Result]:
    """Yield work(shoppers) in threads, for the shard's customers or the `chosen` ones.

    `known` has what counts of each customer's purchases. Those without any are left out.
    """
    ids, delivered = shard.customers, _deliveries(shard, known, statistics.catalogue)
    chosen = (np.diff(known.starts) > 0) & (True if chosen is None else chosen)
    if not chosen.all():
        delivered = delivered[chosen[owners_of(known.starts)]]
        ids, known = ids.filter(chosen), known.take(np.flatnonzero(chosen))

    def run(bounds: tuple[int, int]) -> Result:
        (first, end), forecasts = bounds, timing.of(known.part(*bounds), statistics)
        rows = slice(known.starts[first], known.starts[end])
        return work(Shoppers(ids[first:end], forecasts, delivered[rows]))

    return thread_map(run, known.runs())


def _deliveries(shard: Shard, histories: Histories, catalogue: Catalogue) -> BoolArray:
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
