"""How much the customer buys, and so how much is left at home."""

from typing import NamedTuple

import numpy as np

from buyagain.features.family import Candidates, Family, FeatureInputs, row_numbers
from buyagain.ledger.histories import Pairs
from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import LOG_QUANTITY, PURCHASES

FEATURES = {
    "last_quantity": "their last quantity, against their usual one",
    "quantity_for_product": "their quantity, against other buyers'",
    "quantity_for_customer": "their quantity, against what they take of other products",
    "used_up": "how much of their last purchase is used up",
}
ROW = row_numbers(FEATURES)


class Usual(NamedTuple):
    """What other buyers of each product take, and how many days it lasts them."""

    quantity: FloatArray
    interval: FloatArray


def usual_quantity(statistics: ProductStatistics) -> FloatArray:
    return np.exp(statistics.column(LOG_QUANTITY) / np.maximum(statistics.column(PURCHASES), 1))


def _usual(statistics: ProductStatistics) -> Usual:
    return Usual(statistics.derived(usual_quantity), statistics.repeats.interval)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    histories, usual = inputs.histories, inputs.statistics.derived(_usual)
    _quantities(out, inputs.day, inputs.candidates, histories.pairs, histories.quantities, usual)


QUANTITY = Family(FEATURES, _fill)


@kernel
def _quantities(
    out: FloatArray,
    day: int,
    candidates: Candidates,
    pairs: Pairs,
    quantities: FloatArray,
    usual: Usual,
) -> None:
    out[:] = np.nan
    for customer in range(len(candidates.starts) - 1):
        # A harmonic mean, which one line counted in grams cannot swamp.
        start, end = pairs.rows[pairs.starts[customer]], pairs.rows[pairs.starts[customer + 1]]
        inverse = np.float64(0)
        for row in range(start, end):
            inverse += 1 / np.float64(quantities[row])
        typical = (end - start) / inverse
        for column in range(candidates.starts[customer], candidates.starts[customer + 1]):
            product, pair = candidates.products[column], candidates.pairs[column]
            if pair < 0:
                continue
            first, last, earlier = pairs.rows[pair], pairs.rows[pair + 1] - 1, np.float64(0)
            for row in range(first, last):
                earlier += quantities[row]
            mean = (earlier + quantities[last]) / (last - first + 1)
            # What they use in a day, with the product's pattern as one more interval.
            days = pairs.last[pair] - pairs.first[pair] + usual.interval[product]
            daily = (earlier + usual.quantity[product]) / days
            out[ROW.last_quantity, column] = quantities[last] / mean
            out[ROW.quantity_for_product, column] = mean / usual.quantity[product]
            out[ROW.quantity_for_customer, column] = mean / typical
            out[ROW.used_up, column] = (day - pairs.last[pair]) * daily / quantities[last]
