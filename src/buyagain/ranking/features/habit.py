"""How often and how lately the customer bought the product, and in what rhythm."""

import math

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel, span
from buyagain.ranking.features.fading import SCALES, STEADY, basket_shares
from buyagain.ranking.features.family import Batch, Family
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import BUYERS, PURCHASES, VISITS_HELD


def repeat_chance(statistics: ProductStatistics) -> FloatArray:
    """The share of a buyer's later visits on which they buy each product again."""
    repeats = statistics.column(PURCHASES) - statistics.column(BUYERS)
    return statistics.pooled(repeats, statistics.column(VISITS_HELD), 50.0)


def _fill_habit(batch: Batch, out: FloatArray) -> None:
    histories, candidates = batch.histories, batch.candidates
    baskets = histories.baskets
    _habit(
        out, batch.day, candidates.starts, candidates.products, candidates.pairs,
        histories.pairs.starts, histories.pairs.rows, histories.days,
        baskets.starts, baskets.of_row, baskets.sizes,
        basket_shares(baskets.starts, baskets.days), batch.statistics.derived(repeat_chance),
    )  # fmt: skip


HABIT = Family(
    {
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
    },
    _fill_habit,
)


@kernel
def _habit(
    out: FloatArray,
    day: int,
    starts: IntArray,
    products: IntArray,
    pairs: IntArray,
    pair_starts: IntArray,
    pair_rows: IntArray,
    days: IntArray,
    basket_starts: IntArray,
    basket_of_row: IntArray,
    basket_sizes: IntArray,
    shares: FloatArray,
    chance: FloatArray,
) -> None:
    out[: SCALES + 1] = 0
    out[SCALES + 1 :] = np.nan
    for customer in range(len(starts) - 1):
        last_basket, favourite = basket_starts[customer + 1] - 1, np.float32(1e-30)
        for pair in span(pair_starts, customer):
            share = np.float32(0)
            for row in span(pair_rows, int(pair)):
                share += shares[np.uintp(basket_of_row[row]), STEADY]
            favourite = max(favourite, share)
        for column in range(starts[customer], starts[customer + 1]):
            if pairs[column] < 0:
                continue
            first, end = pair_rows[pairs[column]], pair_rows[pairs[column] + 1]
            by_size = 0.0
            for row in range(first, end):
                basket = basket_of_row[row]
                by_size += shares[basket, STEADY] / math.sqrt(basket_sizes[basket])
                for scale in range(SCALES):
                    out[scale, column] += shares[basket, scale]
            visits = last_basket - basket_of_row[first]
            out[5, column] = end - first
            out[6, column] = day - days[end - 1]
            out[7, column] = last_basket - basket_of_row[end - 1]
            out[8, column] = day - days[first]
            out[9, column] = (end - first - 1 + 4 * chance[products[column]]) / (visits + 4)
            out[10, column] = by_size
            out[12, column] = basket_sizes[basket_of_row[end - 1]]
        for column in range(starts[customer], starts[customer + 1]):
            out[11, column] = out[STEADY, column] / favourite


def _fill_rhythm(batch: Batch, out: FloatArray) -> None:
    histories, candidates = batch.histories, batch.candidates
    _rhythm(
        out, batch.day, candidates.products, candidates.pairs, histories.pairs.rows,
        histories.days, batch.statistics.repeats.interval,
    )  # fmt: skip


RHYTHM = Family(
    {
        "mean_interval": "their usual interval",
        "last_interval": "their last interval",
        "interval_spread": "how regular they are",
        "overdue": "days since, against their usual interval",
        "overdue_for_product": "days since, against other buyers' interval",
    },
    _fill_rhythm,
)


@kernel
def _rhythm(
    out: FloatArray,
    day: int,
    products: IntArray,
    pairs: IntArray,
    pair_rows: IntArray,
    days: IntArray,
    usual: FloatArray,
) -> None:
    out[:] = np.nan
    for column, pair in enumerate(pairs):
        if pair < 0:
            continue
        first, last = pair_rows[pair], pair_rows[pair + 1] - 1
        out[4, column] = (day - days[last]) / usual[products[column]]
        if last > first:
            mean, squares = (days[last] - days[first]) / (last - first), 0.0
            for row in range(first, last):
                squares += (days[row + 1] - days[row] - mean) ** 2
            out[0, column], out[1, column] = mean, days[last] - days[last - 1]
            if last > first + 1:
                out[2, column] = math.sqrt(squares / (last - first - 1)) / mean
            out[3, column] = (day - days[last]) / mean
