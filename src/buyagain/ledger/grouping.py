"""Kernels that group sorted lines into purchases, and purchases into pairs and baskets."""

from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray, allocate, order_by, span
from buyagain.numeric.kernels import kernel

NOTHING_LEFT = 1e-6


class Lines(NamedTuple):
    """One entry a line. The last of `quantities` and `amounts` stands for any further ones."""

    customers: IntArray
    products: IntArray
    days: IntArray
    quantities: FloatArray
    amounts: FloatArray


def add_up(size: int, lines: Lines) -> tuple[IntArray, IntArray, IntArray, FloatArray, FloatArray]:
    """Return the first fields of `Histories`, for `size` customers."""
    products, days, quantities, amounts = allocate(4 * len(lines.days), np.int32).reshape(
        4, len(lines.days)
    )
    out = Lines(lines.customers, products, days, quantities.view("f4"), amounts.view("f4"))
    starts = _add_up(size, lines, order_by(lines.customers, lines.products, lines.days), out)
    rows = starts[-1]
    return starts, out.products[:rows], out.days[:rows], out.quantities[:rows], out.amounts[:rows]


@kernel
def _add_up(size: int, lines: Lines, order: IntArray, out: Lines) -> IntArray:
    """Fill `out` with a row for each customer, product and day, and return customers' starts."""
    customers, products, days, quantities, amounts = lines
    starts, rows = np.zeros(size + 1, np.int64), np.uintp(0)
    quantity, amount, gross = 0.0, 0.0, 0.0
    for place in range(len(order)):
        line, after = np.uintp(order[place]), np.uintp(order[min(place + 1, len(order) - 1)])
        own = quantities[np.uintp(min(order[place], len(quantities) - 1))]
        quantity, gross = quantity + own, gross + abs(own)
        amount += amounts[np.uintp(min(order[place], len(amounts) - 1))]
        differences = (products[after] ^ products[line]) | (days[after] ^ days[line])
        if differences | (customers[after] ^ customers[line]) | (line == after):
            if quantity > NOTHING_LEFT * gross:
                out.products[rows], out.days[rows] = products[line], days[line]
                out.quantities[rows], out.amounts[rows] = quantity, amount
                rows += np.uintp(1)
                starts[np.uintp(customers[line] + 1)] = rows
            quantity, amount, gross = 0.0, 0.0, 0.0
    for customer in range(size):
        starts[customer + 1] = max(starts[customer + 1], starts[customer])
    return starts


def find_pairs(
    starts: IntArray, products: IntArray, days: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, IntArray, IntArray]:
    """Return the fields of `Pairs`."""
    rows, out = allocate(len(days) + 1, np.int64), allocate(4 * len(days), np.int32)
    return _find_pairs(starts, products, days, rows, out)


@kernel
def _find_pairs(
    starts: IntArray, products: IntArray, days: IntArray, rows: IntArray, cells: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray, IntArray, IntArray]:
    pair_starts = np.zeros(len(starts), np.int64)
    pairs = 0
    for customer in range(len(starts) - 1):
        previous = -1
        for row in span(starts, customer):
            rows[np.uintp(pairs)] = row
            pairs += products[row] != previous
            previous = products[row]
        pair_starts[customer + 1] = pairs
    rows[pairs] = len(days)
    out = cells[: 4 * pairs].reshape(4, pairs)
    pair_products, counts, first_days, last_days = out[0], out[1], out[2], out[3]
    for pair in range(pairs):
        first, last = np.uintp(rows[pair]), np.uintp(rows[pair + 1] - 1)
        pair_products[pair], counts[pair] = products[first], rows[pair + 1] - rows[pair]
        first_days[pair], last_days[pair] = days[first], days[last]
    return pair_starts, rows[: pairs + 1], pair_products, counts, first_days, last_days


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
