"""Kernels that group sorted lines into purchases, and purchases into pairs and baskets."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel, span

NOTHING_LEFT = 1e-6


@kernel
def add_up(
    size: int,
    customers: IntArray,
    products: IntArray,
    days: IntArray,
    lines: IntArray,
    quantities: FloatArray,
    amounts: FloatArray,
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Add up the sorted lines that share customer, product and day.

    `lines` has their places among `quantities` and `amounts`, whose last value stands for any
    further ones. The sums' products and days are left at the front of those two arrays.
    """
    starts, rows = np.zeros(size + 1, np.int64), np.uintp(0)
    out_quantities, out_amounts = np.empty(len(days), np.float32), np.empty(len(days), np.float32)
    quantity, amount, gross = 0.0, 0.0, 0.0
    for line in range(len(days)):
        own = quantities[np.uintp(min(lines[line], len(quantities) - 1))]
        quantity, gross = quantity + own, gross + abs(own)
        amount += amounts[np.uintp(min(lines[line], len(amounts) - 1))]
        after = np.uintp(min(line + 1, len(days) - 1))
        differences = (products[after] ^ products[line]) | (days[after] ^ days[line])
        if differences | (customers[after] ^ customers[line]) | (line + 1 == len(days)):
            if quantity > NOTHING_LEFT * gross:
                products[rows], days[rows] = products[line], days[line]
                out_quantities[rows], out_amounts[rows] = quantity, amount
                rows += np.uintp(1)
                starts[np.uintp(customers[line] + 1)] = rows
            quantity, amount, gross = 0.0, 0.0, 0.0
    for customer in range(size):
        starts[customer + 1] = max(starts[customer + 1], starts[customer])
    return starts, out_quantities[:rows], out_amounts[:rows]


@kernel
def find_pairs(
    starts: IntArray, products: IntArray, days: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, IntArray, IntArray]:
    """Return the fields of `Pairs`."""
    pair_starts, rows = np.zeros(len(starts), np.int64), np.empty(len(days) + 1, np.int64)
    pairs = 0
    for customer in range(len(starts) - 1):
        previous = -1
        for row in span(starts, customer):
            rows[np.uintp(pairs)] = row
            pairs += products[row] != previous
            previous = products[row]
        pair_starts[customer + 1] = pairs
    rows[pairs] = len(days)
    out = np.empty((4, pairs), np.int32)
    for pair in range(pairs):
        first, last = np.uintp(rows[pair]), np.uintp(rows[pair + 1] - 1)
        out[0, pair], out[1, pair] = products[first], rows[pair + 1] - rows[pair]
        out[2, pair], out[3, pair] = days[first], days[last]
    return pair_starts, rows[: pairs + 1], out[0], out[1], out[2], out[3]


@kernel
def find_baskets(
    starts: IntArray, days: IntArray, amounts: FloatArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, FloatArray]:
    """Return the fields of `Baskets`."""
    earliest, latest = 1 << 30, -(1 << 30)
    for row in range(len(days)):
        earliest, latest = min(earliest, days[row]), max(latest, days[row])
    basket_of_day = np.full(max(latest - earliest + 1, 0), -1, np.int32)
    own_days = np.empty(len(basket_of_day) + 1, np.int32)
    basket_starts, of_row = np.zeros(len(starts), np.int64), np.empty(len(days), np.int32)
    basket_days = np.empty(len(days), np.int32)
    for customer in range(len(starts) - 1):
        first, count = basket_starts[customer], 0
        for row in span(starts, customer):
            own_days[np.uintp(count)] = days[row]
            count += basket_of_day[np.uintp(days[row] - earliest)] < first
            basket_of_day[np.uintp(days[row] - earliest)] = first
        for place in range(count):
            basket = first  # Sorting by counting needs no branch, and a customer has few baskets.
            for other in range(count):
                basket += own_days[other] < own_days[place]
            basket_days[np.uintp(basket)] = own_days[place]
            basket_of_day[np.uintp(own_days[place] - earliest)] = basket
        for row in span(starts, customer):
            of_row[row] = basket_of_day[np.uintp(days[row] - earliest)]
        basket_starts[customer + 1] = first + count
    baskets = basket_starts[-1]
    sizes, totals = np.zeros(baskets, np.int32), np.zeros(baskets, np.float64)
    for row in range(len(days)):
        sizes[np.uintp(of_row[row])] += 1
        totals[np.uintp(of_row[row])] += amounts[row]
    return basket_starts, of_row, basket_days[:baskets], sizes, totals
