"""Kernels that group sorted lines into purchases, and purchases into pairs and baskets."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel

NOTHING_LEFT = 1e-6


@kernel
def add_up(
    size: int,
    customers: IntArray,
    products: IntArray,
    days: IntArray,
    quantities: FloatArray,
    amounts: FloatArray,
) -> tuple[IntArray, IntArray, IntArray, FloatArray, FloatArray]:
    """Add up the sorted lines that share customer, product and day."""
    lines = len(days)
    starts = np.zeros(size + 1, np.int64)
    out_products, out_days = np.empty(lines, np.int32), np.empty(lines, np.int32)
    out_quantities, out_amounts = np.empty(lines, np.float32), np.empty(lines, np.float32)
    rows, quantity, amount, gross = 0, 0.0, 0.0, 0.0
    for line in range(lines):
        quantity += quantities[line]
        gross += abs(quantities[line])
        amount += amounts[line]
        after = min(line + 1, lines - 1)
        same = (products[after] == products[line]) & (days[after] == days[line])
        if same & (customers[after] == customers[line]) & (after != line):
            continue
        if quantity > NOTHING_LEFT * gross:
            out_products[rows], out_days[rows] = products[line], days[line]
            out_quantities[rows], out_amounts[rows] = quantity, amount
            starts[customers[line] + 1] += 1
            rows += 1
        quantity, amount, gross = 0.0, 0.0, 0.0
    for customer in range(size):
        starts[customer + 1] += starts[customer]
    return starts, out_products[:rows], out_days[:rows], out_quantities[:rows], out_amounts[:rows]


@kernel
def find_pairs(
    starts: IntArray, products: IntArray, days: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, IntArray, IntArray]:
    """Return the fields of `Pairs`."""
    pair_starts, rows = np.zeros(len(starts), np.int64), np.empty(len(days) + 1, np.int64)
    pairs = 0
    for customer in range(len(starts) - 1):
        previous = -1
        for row in range(starts[customer], starts[customer + 1]):
            rows[pairs] = row
            pairs += products[row] != previous
            previous = products[row]
        pair_starts[customer + 1] = pairs
    rows[pairs] = len(days)
    out = np.empty((4, pairs), np.int32)
    for pair in range(pairs):
        out[0, pair], out[1, pair] = products[rows[pair]], rows[pair + 1] - rows[pair]
        out[2, pair], out[3, pair] = days[rows[pair]], days[rows[pair + 1] - 1]
    return pair_starts, rows[: pairs + 1], out[0], out[1], out[2], out[3]


@kernel
def find_baskets(
    starts: IntArray, days: IntArray, amounts: FloatArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, FloatArray]:
    """Return the fields of `Baskets`."""
    earliest, latest = 1 << 30, -(1 << 30)
    for day in days:
        earliest, latest = min(earliest, day), max(latest, day)
    basket_of_day = np.full(max(latest - earliest + 1, 0), -1, np.int32)
    basket_starts, of_row = np.zeros(len(starts), np.int64), np.empty(len(days), np.int32)
    basket_days, baskets = np.empty(len(days), np.int32), 0
    for customer in range(len(starts) - 1):
        first = baskets
        for row in range(starts[customer], starts[customer + 1]):
            if basket_of_day[days[row] - earliest] < first:
                basket_of_day[days[row] - earliest] = first
                place = baskets  # an insertion sort: a customer has few baskets
                while place > first and basket_days[place - 1] > days[row]:
                    basket_days[place] = basket_days[place - 1]
                    place -= 1
                basket_days[place] = days[row]
                baskets += 1
        for basket in range(first, baskets):
            basket_of_day[basket_days[basket] - earliest] = basket
        for row in range(starts[customer], starts[customer + 1]):
            of_row[row] = basket_of_day[days[row] - earliest]
        basket_starts[customer + 1] = baskets
    sizes, totals = np.zeros(baskets, np.int32), np.zeros(baskets, np.float64)
    for row in range(len(days)):
        sizes[of_row[row]] += 1
        totals[of_row[row]] += amounts[row]
    return basket_starts, of_row, basket_days[:baskets], sizes, totals
