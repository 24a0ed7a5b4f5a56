"""What one customer's past says of how long each product lasts them."""

import math
from typing import NamedTuple

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel, order_by
from buyagain.ledger.histories import Histories

# Each gap counts this much less than the next, so that a change of pace is followed.
MEMORY = 0.9


class Habits(NamedTuple):
    """One entry a pair. A gap is ln(days between purchases); a size, ln(quantity before it)."""

    weight: FloatArray  # of all its gaps
    freedom: FloatArray  # degrees of freedom of the three sums below
    gap: FloatArray  # means
    size: FloatArray
    gap_gap: FloatArray  # sums of products about the means
    gap_size: FloatArray
    size_size: FloatArray
    last_size: FloatArray
    # Purchases made with, or since the one before, another product for the same need.
    accompanied: FloatArray
    # The row of the latest such product, if it was bought after this one's last day, or -1.
    substitute: IntArray


def habits_of(histories: Histories, needs: IntArray) -> Habits:
    pairs, baskets = histories.pairs, histories.baskets
    sums = _gap_sums(pairs.rows, histories.days, np.log(histories.quantities))
    accompanied, substitute = _substitutes(
        pairs.starts,
        pairs.rows,
        order_by(baskets.of_row),
        baskets.of_row,
        needs[histories.products],
    )
    return Habits._make([*sums, accompanied, substitute])


@kernel
def _gap_sums(rows: IntArray, days: IntArray, sizes: FloatArray) -> FloatArray:
    """Return the first eight of `Habits`, by Welford's running sums."""
    sums = np.empty((8, len(rows) - 1), np.float32)
    for pair in range(len(rows) - 1):
        weight = squares = gap = size = gap_gap = gap_size = size_size = 0.0
        for row in range(rows[pair], rows[pair + 1] - 1):
            gap_off, size_off = math.log(days[row + 1] - days[row]) - gap, sizes[row] - size
            weight, squares = MEMORY * weight + 1, MEMORY**2 * squares + 1
            gap, size, kept = gap + gap_off / weight, size + size_off / weight, 1 - 1 / weight
            gap_gap = MEMORY * gap_gap + kept * gap_off * gap_off
            gap_size = MEMORY * gap_size + kept * gap_off * size_off
            size_size = MEMORY * size_size + kept * size_off * size_off
        sums[0, pair], sums[1, pair] = weight, weight - squares / max(weight, 1.0)
        sums[2, pair], sums[3, pair], sums[4, pair] = gap, size, gap_gap
        sums[5, pair], sums[6, pair], sums[7, pair] = gap_size, size_size, sizes[rows[pair + 1] - 1]
    return sums


@kernel
def _substitutes(
    starts: IntArray, rows: IntArray, by_basket: IntArray, basket_of: IntArray, needs: IntArray
) -> tuple[FloatArray, IntArray]:
    """Return the last two of `Habits`. `needs` has an entry for each row."""
    most = 0
    for need in needs:
        most = max(most, need + 1)
    # For each need: its purchases so far, and the row of the latest.
    bought, latest = np.zeros(most, np.int32), np.zeros(most, np.int32)
    before, after = np.zeros(len(needs), np.int32), np.zeros(len(needs), np.int32)
    first = 0
    for end in range(1, len(by_basket) + 1):
        if end == len(by_basket) or basket_of[by_basket[end]] != basket_of[by_basket[first]]:
            for row in by_basket[first:end]:
                before[row] = bought[needs[row]] if needs[row] >= 0 else 0
            for row in by_basket[first:end]:
                if needs[row] >= 0:
                    bought[needs[row]] += 1
            for row in by_basket[first:end]:
                after[row] = bought[needs[row]] if needs[row] >= 0 else 0
            first = end

    accompanied, substitute = np.zeros(len(rows) - 1, np.float32), np.full(len(rows) - 1, -1)
    for customer in range(len(starts) - 1):
        for row in by_basket[rows[starts[customer]] : rows[starts[customer + 1]]]:
            if needs[row] >= 0:
                latest[needs[row]] = row
        for pair in range(starts[customer], starts[customer + 1]):
            last, counted = rows[pair + 1] - 1, before[rows[pair]]
            for row in range(rows[pair], last + 1):
                accompanied[pair] += after[row] > counted + 1
                counted = after[row]
            if needs[last] >= 0 and basket_of[latest[needs[last]]] > basket_of[last]:
                substitute[pair] = latest[needs[last]]
    return accompanied, substitute
