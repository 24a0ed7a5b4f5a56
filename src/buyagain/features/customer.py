"""What kind of shopper the customer is."""

import numpy as np

from buyagain.features.family import Family, FeatureInputs, row_numbers
from buyagain.ledger.histories import Baskets, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel

FEATURES = {
    "visits": "how many visits they have made",
    "days_since_visit": "days since their last visit",
    "visit_interval": "how often they visit",
    "basket_size": "their usual basket size",
    "latest_basket_size": "the size of their last basket",
    "repeat_share": "how much of what they buy is a repeat",
    "next_visit_repeat_share": "how often they repeat on the very next visit",
    "statistics_age": "how old the model's sales figures are",
}
ROW = row_numbers(FEATURES)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    histories = inputs.histories
    _customers(out, inputs.day, inputs.candidates.starts, histories.pairs, histories.baskets)
    out[ROW.statistics_age] = inputs.day - inputs.statistics.day


CUSTOMER = Family(FEATURES, _fill)


@kernel
def _customers(out: FloatArray, day: int, starts: IntArray, pairs: Pairs, baskets: Baskets) -> None:
    values = np.empty(len(out))
    for customer in range(len(starts) - 1):
        first, last = baskets.starts[customer], baskets.starts[customer + 1] - 1
        values[:] = np.nan
        if last >= first:
            purchases, repeats, next_visit_repeats = 0, 0, 0
            for pair in range(pairs.starts[customer], pairs.starts[customer + 1]):
                purchases += pairs.counts[pair]
                for row in range(pairs.rows[pair] + 1, pairs.rows[pair + 1]):
                    repeats += 1
                    next_visit_repeats += baskets.of_row[row] == baskets.of_row[row - 1] + 1
            values[ROW.visits] = last - first + 1
            values[ROW.days_since_visit] = day - baskets.days[last]
            values[ROW.basket_size] = purchases / (last - first + 1)
            values[ROW.latest_basket_size] = baskets.sizes[last]
            if last > first:
                days = baskets.days[last] - baskets.days[first]
                before_last = purchases - baskets.sizes[last]
                values[ROW.visit_interval] = days / (last - first)
                values[ROW.repeat_share] = repeats / (purchases - baskets.sizes[first])
                values[ROW.next_visit_repeat_share] = next_visit_repeats / before_last
        for feature, value in enumerate(values):
            for column in range(starts[customer], starts[customer + 1]):
                out[feature, column] = value


def _fill_person(inputs: FeatureInputs, out: FloatArray) -> None:
    starts = inputs.candidates.starts
    out[:] = np.array([inputs.histories.ages, inputs.histories.genders]).repeat(
        starts[1:] - starts[:-1], 1
    )


PERSON = Family({"age": "their age", "gender": "their gender"}, _fill_person)
