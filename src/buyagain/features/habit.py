"""How often and how lately the customer bought the product."""

import numpy as np

from buyagain.features.decay import SCALES, STEADY, basket_shares
from buyagain.features.family import Candidates, Family, FeatureInputs, row_numbers
from buyagain.ledger.histories import Baskets, Pairs
from buyagain.numeric.arrays import FloatArray, span
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import BUYERS, PURCHASES, VISITS_HELD

FEATURES = {
    # One for each scale of `basket_shares`, in its order.
    "share_14_days": "share of their baskets in the last weeks that held it",
    "share_60_days": "share of their baskets in the last months that held it",
    "share_200_days": "share of their baskets this year that held it",
    "share_3_visits": "share of their last few baskets that held it",
    "share_14_visits": "share of their last dozen baskets that held it",
    "times_bought": "times they bought it",
    "days_since": "days since they bought it",
    "visits_since": "visits since they bought it",
    "days_since_first": "days since they first bought it",
    "share_since_first": "share of their visits since first buying it that held it",
    "share_by_size": "how much of their baskets it makes up",
    "share_of_favourite": "how it compares with their favourite product",
    "last_basket_size": "size of the last basket that held it",
}
ROW = row_numbers(FEATURES)
# The product's repeat chance counts as this many of the customer's own visits.
PRIOR_VISITS = 4


def repeat_chance(statistics: ProductStatistics) -> FloatArray:
    """The share of a buyer's later visits on which they buy each product again."""
    repeats = statistics.column(PURCHASES) - statistics.column(BUYERS)
    return statistics.pooled(repeats, statistics.column(VISITS_HELD), 50.0)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    histories, chance = inputs.histories, inputs.statistics.derived(repeat_chance)
    _habit(out, inputs.day, inputs.candidates, histories.pairs, histories.baskets, chance)


HABIT = Family(FEATURES, _fill)


@kernel
def _habit(
    out: FloatArray,
    day: int,
    candidates: Candidates,
    pairs: Pairs,
    baskets: Baskets,
    chance: FloatArray,
) -> None:
    shares = basket_shares(baskets.starts, baskets.days)
    out[: ROW.days_since] = 0
    out[ROW.days_since :] = np.nan
    for customer in range(len(candidates.starts) - 1):
        last_basket, favourite = baskets.starts[customer + 1] - 1, np.float32(1e-30)
        for own in span(pairs.starts, customer):
            share = np.float32(0)
            for purchase in span(pairs.rows, int(own)):
                share += shares[np.uintp(baskets.of_row[purchase]), STEADY]
            favourite = max(favourite, share)
        for column in span(candidates.starts, customer):
            pair = candidates.pairs[column]
            if pair >= 0:
                first, end, by_size = pairs.rows[pair], pairs.rows[pair + 1], 0.0
                for row in range(first, end):
                    basket = baskets.of_row[row]
                    by_size += shares[basket, STEADY] / np.sqrt(np.float64(baskets.sizes[basket]))
                    for scale in range(SCALES):
                        out[scale, column] += shares[basket, scale]
                visits = last_basket - baskets.of_row[first]
                repeats = (
                    end - first - 1 + PRIOR_VISITS * np.float64(chance[candidates.products[column]])
                )
                out[ROW.times_bought, column] = end - first
                out[ROW.days_since, column] = day - pairs.last[pair]
                out[ROW.visits_since, column] = last_basket - baskets.of_row[end - 1]
                out[ROW.days_since_first, column] = day - pairs.first[pair]
                out[ROW.share_since_first, column] = repeats / (visits + PRIOR_VISITS)
                out[ROW.share_by_size, column] = by_size
                out[ROW.last_basket_size, column] = baskets.sizes[baskets.of_row[end - 1]]
            out[ROW.share_of_favourite, column] = out[STEADY, column] / favourite
