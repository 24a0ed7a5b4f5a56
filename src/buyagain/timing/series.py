"""Purchases linked into series: those of one customer and product, or of its substitutes too."""

from typing import NamedTuple

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, order_by, owners_of
from buyagain.numeric.kernels import kernel

NONE = -1
# Waits that differ most: after a customer's first order, after their first purchase of a product
# in a later order, after their second, and after any later one.
STAGES = 4
NEVER = np.iinfo(np.int32).max


class Series(NamedTuple):
    """One entry a purchase, in the order of the histories' rows."""

    products: IntArray
    days: IntArray
    log_quantities: FloatArray
    in_sale: BoolArray
    times: IntArray  # the customer's purchases of this very product, up to this one
    # The purchases before and after it in its series, or NONE.
    previous: IntArray
    following: IntArray
    baskets: IntArray  # its entry in the same customers' series of orders
    chronological: IntArray  # all the entries, by customer and day
    stages: IntArray  # see STAGES

    @property
    def reorder_days(self) -> IntArray:
        """The day on which the very same product was next bought, or NEVER."""
        return np.where(np.roll(self.times, -1) > 1, np.roll(self.days, -1), NEVER)

    @property
    def following_days(self) -> IntArray:
        """The day of the next purchase in the series, or NEVER."""
        return np.where(self.following == NONE, NEVER, self.days[self.following])


class Links(NamedTuple):
    """For each purchase, its place among the same customer's purchases in its group."""

    previous: IntArray
    following: IntArray
    purchases: IntArray  # up to this one
    products: IntArray  # distinct ones, up to this one


def product_series(histories: Histories, substitutes: IntArray | None = None) -> Series:
    """Link the histories' rows. In `substitutes`, those of one group share a number."""
    baskets, (times, previous, following) = histories.baskets.of_row, _runs(histories.pairs.rows)
    is_first_order = baskets == histories.baskets.starts[owners_of(histories.starts)]
    series = Series(
        histories.products,
        histories.days,
        np.log(histories.quantities),
        np.zeros(len(baskets), bool),
        times,
        previous,
        following,
        baskets,
        order_by(baskets),
        _stages(times, is_first_order),
    )
    if substitutes is not None and substitutes.max(initial=NONE) != NONE:
        _join_substitutes(series, histories.starts, substitutes)
    return series


def order_series(histories: Histories, purchases: Series, priority: FloatArray) -> Series:
    """Link each customer's baskets. A basket stands for its row of the highest `priority`."""
    baskets = histories.baskets
    rows = _highest(baskets.of_row, np.ascontiguousarray(priority), len(baskets.days))
    numbers = np.arange(len(rows), dtype=np.int32)
    times, previous, following = _runs(baskets.starts)
    return Series(
        purchases.products[rows],
        baskets.days,
        purchases.log_quantities[rows],
        purchases.in_sale[rows],
        times,
        previous,
        following,
        numbers,
        numbers,
        _stages(times, times == 1),
    )


def links_within(series: Series, starts: IntArray, groups: IntArray) -> Links:
    """Link purchases by `groups`, or not at all where NONE. Customer c owns starts[c:c + 2]."""
    return Links(*_link(starts, series.chronological, groups, series.times))


def _stages(times: IntArray, is_first_order: BoolArray) -> IntArray:
    return np.asarray(np.minimum(times, STAGES - 1) * ~is_first_order, np.int32)


@kernel
def _runs(starts: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return times, previous and following where series s owns rows starts[s]:starts[s + 1]."""
    out = np.empty((3, starts[-1]), np.int32)
    times, previous, following = out[0], out[1], out[2]
    for series in range(len(starts) - 1):
        first, end = starts[series], starts[series + 1]
        for row in range(first, end):
            times[row] = row + 1 - first
            previous[row] = row - 1 if row > first else NONE
            following[row] = row + 1 if row + 1 < end else NONE
    return times, previous, following


def _join_substitutes(series: Series, starts: IntArray, groups: IntArray) -> None:
    """Join each customer's series of one group, in place.

    A product stays apart from the day on which that customer buys it along with a substitute.
    """
    previous = links_within(series, starts, groups).previous
    together = np.flatnonzero((previous != NONE) & (series.days[previous] == series.days))
    if len(together):
        marks = np.full(len(groups), NONE)
        marks[together], marks[previous[together]] = together, previous[together]
        is_apart = np.maximum.accumulate(marks) > np.arange(len(marks)) - series.times
        previous = links_within(series, starts, np.where(is_apart, NONE, groups)).previous
    later = np.flatnonzero(previous != NONE)
    earlier = series.previous[later] = previous[later]
    is_sooner = series.days[later] < series.following_days[earlier]
    series.following[earlier[is_sooner]] = later[is_sooner]


@kernel
def _link(starts: IntArray, order: IntArray, groups: IntArray, times: IntArray) -> IntArray:
    """Return the fields of `Links` as rows."""
    links = np.full((4, len(groups)), NONE, np.int32)
    previous, following, purchases, products = links[0], links[1], links[2], links[3]
    size = 0
    for group in groups:
        size = max(size, group + 1)
    latest = np.full(size, NONE, np.int32)
    for customer in range(len(starts) - 1):
        for row in order[starts[customer] : starts[customer + 1]]:
            if groups[row] == NONE:
                continue
            before, latest[groups[row]] = latest[groups[row]], row
            purchases[row], products[row] = 1, 1
            if before >= starts[customer]:
                previous[row], following[before] = before, row
                purchases[row] += purchases[before]
                products[row] = products[before] + (times[row] == 1)
    return links


@kernel
def _highest(groups: IntArray, values: FloatArray, size: int) -> IntArray:
    """Return each group's first row of the highest value."""
    best = np.full(size, NONE, np.int32)
    for row, group in enumerate(groups):
        if best[group] == NONE or values[row] > values[best[group]]:
            best[group] = row
    return best
