"""Sums over customers for each product, as of a day. Those of separate shards add up."""

import math

import numpy as np

from buyagain.ledger.histories import Baskets, Histories, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray, span
from buyagain.numeric.kernels import kernel

# Sales decay by 1/e over each of these many days.
SALES_DAYS = (0.5, 2.0, 7.0, 21.0, 90.0)
# Likewise for repeat purchases and the visits that gave a chance of one.
REPEAT_DAYS = (2.0, 7.0, 45.0)
# And for prices, on the first few of the scales of sales.
PRICE_SCALES = 3
COUNTED_DAYS = 28

# What a purchase adds to these depends only on its basket, and on its kind.
BUYERS = 0
PURCHASES = 1  # purchase days
COUNTED = 2  # purchases in the last COUNTED_DAYS
NEXT_VISIT_REPEATS = 3
VISITS_HELD = 4  # each buyer's baskets since their first purchase
SALES = 5  # one column for each of SALES_DAYS
REPEATS = SALES + len(SALES_DAYS)  # one for each of REPEAT_DAYS
CHANCES = REPEATS + len(REPEAT_DAYS)  # one for each of REPEAT_DAYS
BY_BASKET = CHANCES + len(REPEAT_DAYS)
# Over buyers on more than one day: their mean interval, and their rate (k − 1) / T.
REPEATERS = BY_BASKET
INTERVAL = REPEATERS + 1
LOG_INTERVAL = REPEATERS + 2
LOG_INTERVAL_SQUARED = REPEATERS + 3
RATE = REPEATERS + 4
LOG_RATE = REPEATERS + 5
# Over purchases.
LOG_QUANTITY = LOG_RATE + 1
PRICED = LOG_QUANTITY + 1  # those with an amount
LOG_PRICE = PRICED + 1
RECENTLY_PRICED = LOG_PRICE + 1  # one for each of PRICE_SCALES
RECENT_LOG_PRICE = RECENTLY_PRICED + PRICE_SCALES  # likewise

# The columns' stored names. Sums that were stored with others are added up again on loading.
COLUMN_NAMES = [
    *(
        "buyers",
        "purchases",
        f"purchases_in_{COUNTED_DAYS}_days",
        "next_visit_repeats",
        "visits_held",
    ),
    *(f"sales_{days:g}_days" for days in SALES_DAYS),
    *(f"{name}_{days:g}_days" for name in ("repeats", "chances") for days in REPEAT_DAYS),
    *("repeaters", "interval", "log_interval", "log_interval_squared", "rate", "log_rate"),
    *("log_quantity", "priced", "log_price"),
    *(f"{n}_{days:g}_days" for n in ("priced", "log_price") for days in SALES_DAYS[:PRICE_SCALES]),
    "unused",  # with it, a row is whole cache lines
]
COLUMNS = len(COLUMN_NAMES)

# Kinds of purchase: the first, a repeat, and a repeat on the very next visit.
FIRST, REPEAT, NEXT_VISIT = range(3)
# Terms are rounded to this grid, so that addition is exact and its order cannot matter.
GRID = 2.0**-24


def empty_sums(products: int) -> FloatArray:
    """Return a row for each product, and a last one in which a whole basket is the product."""
    # Adding to the untouched pages of np.zeros would fault twice, for reading and for writing.
    buffer = np.full((products + 1) * COLUMNS + 8, 0.0)
    first = (
        -buffer.ctypes.data % 64 // 8
    )  # Rows that begin with a cache line are quicker to add to.
    return buffer[first : first - 8].reshape(-1, COLUMNS)


def add_sums(sums: FloatArray, histories: Histories, day: int) -> None:
    """Add some customers, all of whose purchases are before `day`."""
    if not len(histories.days):
        return
    pairs, baskets, visits = histories.pairs, histories.baskets, np.diff(histories.baskets.starts)
    ages = day - 1 - baskets.days
    terms = _terms(int(ages.max()) + 1)
    whole = slice(PURCHASES, REPEATS)
    sums[-1, whole] += (np.bincount(ages)[:, None] * terms[:, REPEAT, whole]).sum(axis=0)
    sums[-1, [BUYERS, REPEATERS]] += np.count_nonzero(visits), np.count_nonzero(visits > 1)
    _add_purchases(sums, terms, histories.starts, histories.products, baskets, day)
    logs = np.log(np.arange(len(terms)) + 1.0)
    _add_repeaters(sums, day, logs, pairs, np.flatnonzero(pairs.counts > 1))
    if not np.isnan(histories.amounts).all() or (histories.quantities != 1).any():
        with np.errstate(all="ignore"):  # whole arrays at once are quicker than the kernel's log
            logs = np.log(histories.quantities), np.log(histories.amounts / histories.quantities)
        _add_sizes(sums, terms, histories.products, day - 1 - histories.days, *logs)


def _terms(days: int) -> FloatArray:
    """Return what a purchase adds, by its age (0 is yesterday) and its kind."""
    ages, terms = np.arange(days)[:, None], np.zeros((days, 3, BY_BASKET))
    decay = np.rint(np.exp(-ages / np.array([*SALES_DAYS, *REPEAT_DAYS])) / GRID) * GRID
    terms[:, :, PURCHASES], terms[:, :, COUNTED] = 1, ages < COUNTED_DAYS
    terms[:, FIRST, BUYERS] = terms[:, NEXT_VISIT, NEXT_VISIT_REPEATS] = 1
    terms[:, FIRST, SALES:REPEATS] = decay[:, : len(SALES_DAYS)]
    terms[:, REPEAT:, SALES:CHANCES] = decay[:, None]
    return terms


@kernel
def _on_grid(value: float) -> float:
    return float(np.rint(value * (1 / GRID)) * GRID)


@kernel
def _add_purchases(
    sums: FloatArray,
    terms: FloatArray,
    starts: IntArray,
    products: IntArray,
    baskets: Baskets,
    day: int,
) -> None:
    """Complete the terms of each of a customer's baskets, and add them for each product in it."""
    basket_starts, basket_of_row, basket_days, _, _ = baskets
    own, later_visits = np.empty_like(terms), np.empty(len(REPEAT_DAYS))
    cells, own_cells = terms.reshape(len(terms), -1), own.reshape(len(own), -1)
    width = terms.shape[2]  # Only a loop of unknown length is compiled to vector instructions.
    for customer in range(len(starts) - 1):
        last = basket_starts[customer + 1] - 1
        later_visits[:] = 0
        for back in range(last + 1 - basket_starts[customer]):
            age = np.uintp(day - 1 - basket_days[last - back])
            for cell in range(3 * width):
                own_cells[back, cell] = cells[age, cell]
            own[back, FIRST, VISITS_HELD] = back
            for scale in range(len(REPEAT_DAYS)):
                own[back, FIRST, CHANCES + scale] = later_visits[scale]
                later_visits[scale] += terms[age, REPEAT, REPEATS + scale]
        previous, previous_basket = -1, -1
        for row in span(starts, customer):
            product, basket = np.uintp(products[row]), basket_of_row[row]
            kind = (products[row] == previous) * (REPEAT + (basket == previous_basket + 1))
            for column in range(width):
                sums[product, column] += own[np.uintp(last - basket), np.uintp(kind), column]
            previous, previous_basket = products[row], basket


@kernel
def _add_repeaters(
    sums: FloatArray, day: int, logs: FloatArray, pairs: Pairs, chosen: IntArray
) -> None:
    """Add the `chosen` pairs. logs[n] is ln(n + 1), which is quicker to look up than to take."""
    _, _, products, counts, first, last = pairs
    for pair in chosen:
        product, repeats = np.uintp(products[pair]), counts[pair] - 1
        spread, held = last[pair] - first[pair], day - first[pair]
        log_interval = logs[spread - 1] - logs[repeats - 1]
        sums[product, REPEATERS] += 1
        sums[product, INTERVAL] += _on_grid(spread / repeats)
        sums[product, LOG_INTERVAL] += _on_grid(log_interval)
        sums[product, LOG_INTERVAL_SQUARED] += _on_grid(log_interval**2)
        sums[product, RATE] += _on_grid(repeats / held)
        sums[product, LOG_RATE] += _on_grid(logs[repeats - 1] - logs[held - 1])


@kernel
def _add_sizes(
    sums: FloatArray,
    terms: FloatArray,
    products: IntArray,
    ages: IntArray,
    log_quantities: FloatArray,
    log_prices: FloatArray,
) -> None:
    for row in range(len(products)):
        product, log_price = np.uintp(products[row]), log_prices[row]
        sums[product, LOG_QUANTITY] += _on_grid(log_quantities[row])
        if math.isfinite(log_price):
            sums[product, PRICED] += 1
            sums[product, LOG_PRICE] += _on_grid(log_price)
            for scale in range(PRICE_SCALES):
                weight = terms[np.uintp(ages[row]), FIRST, SALES + scale]
                sums[product, RECENTLY_PRICED + scale] += weight
                sums[product, RECENT_LOG_PRICE + scale] += _on_grid(weight * log_price)
