"""What kind of shopper the customer is."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.ranking.features.family import Batch, Family


def _fill(batch: Batch, out: FloatArray) -> None:
    histories = batch.histories
    baskets = histories.baskets
    _customers(
        out, batch.day, batch.candidates.starts, histories.starts, histories.pairs.starts,
        histories.products, baskets.starts, baskets.of_row, baskets.days, baskets.sizes,
    )  # fmt: skip
    out[-1] = batch.day - batch.statistics.day


CUSTOMER = Family(
    {
        "visits": "how many visits they have made",
        "days_since_visit": "days since their last visit",
        "visit_interval": "how often they visit",
        "basket_size": "their usual basket size",
        "latest_basket_size": "the size of their last basket",
        "repeat_share": "how much of what they buy is a repeat",
        "next_visit_repeat_share": "how often they repeat on the very next visit",
        "statistics_age": "how old the model's sales figures are",
    },
    _fill,
)


@kernel
def _customers(
    out: FloatArray,
    day: int,
    starts: IntArray,
    row_starts: IntArray,
    pair_starts: IntArray,
    products: IntArray,
    basket_starts: IntArray,
    basket_of_row: IntArray,
    basket_days: IntArray,
    basket_sizes: IntArray,
) -> None:
    values = np.empty(7)
    for customer in range(len(starts) - 1):
        first, last = basket_starts[customer], basket_starts[customer + 1] - 1
        values[:] = np.nan
        if last >= first:
            purchases, straight = row_starts[customer + 1] - row_starts[customer], 0
            for row in range(row_starts[customer] + 1, row_starts[customer + 1]):
                same = products[row] == products[row - 1]
                straight += same and basket_of_row[row] == basket_of_row[row - 1] + 1
            repeats = purchases - (pair_starts[customer + 1] - pair_starts[customer])
            values[0], values[1] = last - first + 1, day - basket_days[last]
            values[3], values[4] = purchases / (last - first + 1), basket_sizes[last]
            if last > first:
                values[2] = (basket_days[last] - basket_days[first]) / (last - first)
                values[5] = repeats / (purchases - basket_sizes[first])
                values[6] = straight / (purchases - basket_sizes[last])
        for feature, value in enumerate(values):
            for column in range(starts[customer], starts[customer + 1]):
                out[feature, column] = value


def _fill_person(batch: Batch, out: FloatArray) -> None:
    starts = batch.candidates.starts
    out[:] = np.array([batch.histories.ages, batch.histories.genders]).repeat(
        starts[1:] - starts[:-1], 1
    )


PERSON = Family({"age": "their age", "gender": "their gender"}, _fill_person)
