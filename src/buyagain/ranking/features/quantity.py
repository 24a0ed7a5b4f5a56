"""How much the customer buys, and so how much is left at home."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.ranking.features.family import Batch, Family
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import LOG_QUANTITY, PURCHASES


def usual_quantity(statistics: ProductStatistics) -> FloatArray:
    return np.exp(statistics.column(LOG_QUANTITY) / np.maximum(statistics.column(PURCHASES), 1))


def _fill(batch: Batch, out: FloatArray) -> None:
    histories, candidates, statistics = batch.histories, batch.candidates, batch.statistics
    _quantities(
        out, batch.day, candidates.starts, candidates.products, candidates.pairs,
        histories.starts, histories.pairs.rows, histories.days, histories.quantities,
        statistics.derived(usual_quantity), statistics.repeats.interval,
    )  # fmt: skip


QUANTITY = Family(
    {
        "last_quantity": "their last quantity, against their usual one",
        "quantity_for_product": "their quantity, against other buyers'",
        "quantity_for_customer": "their quantity, against what they take of other products",
        "used_up": "how much of their last purchase is used up",
    },
    _fill,
)


@kernel
def _quantities(
    out: FloatArray,
    day: int,
    starts: IntArray,
    products: IntArray,
    pairs: IntArray,
    row_starts: IntArray,
    pair_rows: IntArray,
    days: IntArray,
    quantities: FloatArray,
    usual: FloatArray,
    interval: FloatArray,
) -> None:
    out[:] = np.nan
    for customer in range(len(starts) - 1):
        # A harmonic mean, which one line counted in grams cannot swamp.
        inverse = 0.0
        for row in range(row_starts[customer], row_starts[customer + 1]):
            inverse += 1 / quantities[row]
        typical = (row_starts[customer + 1] - row_starts[customer]) / inverse
        for column in range(starts[customer], starts[customer + 1]):
            if pairs[column] < 0:
                continue
            first, last = pair_rows[pairs[column]], pair_rows[pairs[column] + 1] - 1
            product, earlier = products[column], 0.0
            for row in range(first, last):
                earlier += quantities[row]
            mean = (earlier + quantities[last]) / (last - first + 1)
            # What they use in a day, with the product's pattern as one more interval.
            daily = (earlier + usual[product]) / (days[last] - days[first] + interval[product])
            out[0, column] = quantities[last] / mean
            out[1, column] = mean / usual[product]
            out[2, column] = mean / typical
            out[3, column] = (day - days[last]) * daily / quantities[last]
