"""Sums over customers for each product, as of a day. Those of separate shards add up."""

import math

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.orders.histories import Histories

# Sales fade by 1/e over each of these many days.
SALES_DAYS = (0.5, 2.0, 7.0, 21.0, 90.0)
# Likewise for repeat purchases and the visits that gave a chance of one.
REPEAT_DAYS = (2.0, 7.0, 45.0)
# And for prices, on the first few of the scales of sales.
PRICE_SCALES = 3
COUNTED_DAYS = 28

BUYERS = 0
REPEATERS = 1  # buyers on more than one day
PURCHASES = 2  # purchase days
# Over repeaters: their mean interval, and their rate (k − 1) / T.
INTERVAL = 3
LOG_INTERVAL = 4
LOG_INTERVAL_SQUARED = 5
RATE = 6
LOG_RATE = 7
DAYS_HELD = 8  # since each buyer's first purchase
VISITS_HELD = 9  # each buyer's baskets since then
NEXT_VISIT_REPEATS = 10
LOG_QUANTITY = 11
PRICED = 12  # purchases with an amount
LOG_PRICE = 13
COUNTED = 14  # purchases in the last COUNTED_DAYS
SALES = 15  # one column for each of SALES_DAYS
REPEATS = SALES + len(SALES_DAYS)  # one for each of REPEAT_DAYS
CHANCES = REPEATS + len(REPEAT_DAYS)  # one for each of REPEAT_DAYS
RECENTLY_PRICED = CHANCES + len(REPEAT_DAYS)  # one for each of PRICE_SCALES
RECENT_LOG_PRICE = RECENTLY_PRICED + PRICE_SCALES  # likewise
COLUMNS = RECENT_LOG_PRICE + PRICE_SCALES

# Terms are rounded to this grid, so that addition is exact and its order cannot matter.
GRID = 2.0**-24


def empty_sums(products: int) -> FloatArray:
    """Return a row for each product, and a last one in which a whole basket is the product."""
    return np.zeros((products + 1, COLUMNS))


def add_sums(sums: FloatArray, histories: Histories, day: int) -> None:
    """Add some customers, all of whose purchases are before `day`."""
    if not len(histories.days):
        return
    pairs, baskets = histories.pairs, histories.baskets
    ages = np.arange(day - int(baskets.days.min()))[:, None]
    fading = np.exp(-ages / np.array([*SALES_DAYS, *REPEAT_DAYS]))
    with np.errstate(all="ignore"):  # whole arrays at once are quicker than the kernel's log
        log_prices = np.log(histories.amounts / histories.quantities)
    _add(
        sums, day, np.rint(fading / GRID) * GRID, pairs.starts, pairs.rows, histories.products,
        histories.days, np.log(histories.quantities), log_prices,
        baskets.starts, baskets.of_row, baskets.days,
    )  # fmt: skip


@kernel
def _on_grid(value: float) -> float:
    return float(np.rint(value * (1 / GRID)) * GRID)


@kernel
def _add(
    sums: FloatArray,
    day: int,
    fading: FloatArray,
    pair_starts: IntArray,
    pair_rows: IntArray,
    products: IntArray,
    days: IntArray,
    log_quantities: FloatArray,
    log_prices: FloatArray,
    basket_starts: IntArray,
    basket_of_row: IntArray,
    basket_days: IntArray,
) -> None:
    """fading[n] holds the weights of a purchase n days before yesterday."""
    scales, repeat_scales, shop = len(SALES_DAYS), len(REPEAT_DAYS), len(sums) - 1
    later_visits = np.zeros((len(basket_days), repeat_scales))
    for customer in range(len(pair_starts) - 1):
        first_basket, last_basket = basket_starts[customer], basket_starts[customer + 1] - 1
        sums[shop, BUYERS] += last_basket >= first_basket
        sums[shop, REPEATERS] += last_basket > first_basket
        for basket in range(last_basket, first_basket - 1, -1):
            age = day - 1 - basket_days[basket]
            sums[shop, PURCHASES] += 1
            sums[shop, COUNTED] += age < COUNTED_DAYS
            for scale in range(scales):
                sums[shop, SALES + scale] += fading[age, scale]
            for scale in range(repeat_scales if basket > first_basket else 0):
                visit = fading[age, scales + scale]
                later_visits[basket - 1, scale] = later_visits[basket, scale] + visit
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            first, last = pair_rows[pair], pair_rows[pair + 1] - 1
            own = np.uint32(products[first])
            sums[own, BUYERS] += 1
            sums[own, PURCHASES] += last - first + 1
            sums[own, DAYS_HELD] += day - days[first]
            sums[own, VISITS_HELD] += last_basket - basket_of_row[first]
            for scale in range(repeat_scales):
                sums[own, CHANCES + scale] += later_visits[basket_of_row[first], scale]
            if last > first:
                interval = (days[last] - days[first]) / (last - first)
                rate = (last - first) / (day - days[first])
                log_interval = math.log(interval)
                sums[own, REPEATERS] += 1
                sums[own, INTERVAL] += _on_grid(interval)
                sums[own, LOG_INTERVAL] += _on_grid(log_interval)
                sums[own, LOG_INTERVAL_SQUARED] += _on_grid(log_interval**2)
                sums[own, RATE] += _on_grid(rate)
                sums[own, LOG_RATE] += _on_grid(math.log(rate))
        # One loop over all rows, since a loop for each pair is too short to be predicted.
        product, basket = -1, -1
        for row in range(pair_rows[pair_starts[customer]], pair_rows[pair_starts[customer + 1]]):
            ago = np.uint32(day - 1 - days[row])
            own = np.uint32(products[row])
            again, follows = products[row] == product, basket_of_row[row] == basket + 1
            product, basket = products[row], basket_of_row[row]
            sums[own, COUNTED] += ago < COUNTED_DAYS
            sums[own, LOG_QUANTITY] += _on_grid(log_quantities[row])
            sums[own, NEXT_VISIT_REPEATS] += again & follows
            for scale in range(scales):
                sums[own, SALES + scale] += fading[ago, scale]
            for scale in range(repeat_scales):
                sums[own, REPEATS + scale] += again * fading[ago, scales + scale]
            if math.isfinite(log_prices[row]):
                sums[own, PRICED] += 1
                sums[own, LOG_PRICE] += _on_grid(log_prices[row])
                for scale in range(PRICE_SCALES):
                    sums[own, RECENTLY_PRICED + scale] += fading[ago, scale]
                    weighted = _on_grid(fading[ago, scale] * log_prices[row])
                    sums[own, RECENT_LOG_PRICE + scale] += weighted
