"""The customer's purchases in the product's category, where a substitute may have stood in."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.ranking.features.fading import STEADY, basket_shares
from buyagain.ranking.features.family import Batch, Family
from buyagain.statistics.products import SELLING_NOW, ProductStatistics


def share_of_category(statistics: ProductStatistics) -> FloatArray:
    sales, groups = statistics.column(SELLING_NOW), statistics.catalogue.categories + 1
    return np.asarray(sales / (np.bincount(groups, sales)[groups] + 1))


def _category_count(statistics: ProductStatistics) -> int:
    return int(statistics.catalogue.categories.max(initial=-1)) + 1


def _fill(batch: Batch, out: FloatArray) -> None:
    statistics, histories, candidates = batch.statistics, batch.histories, batch.candidates
    out[:] = np.nan
    if count := statistics.derived(_category_count):
        pairs, baskets = histories.pairs, histories.baskets
        _categories(
            out, batch.day, candidates.starts, candidates.products, candidates.pairs,
            pairs.starts, pairs.rows, pairs.products, histories.days, baskets.of_row,
            basket_shares(baskets.starts, baskets.days),
            statistics.catalogue.categories, count, statistics.derived(share_of_category),
        )  # fmt: skip


CATEGORY = Family(
    {
        "category_share": "how often they buy from its category",
        "category_days_since": "days since they bought from its category",
        "category_loyalty": "how often they stay with a product in its category",
        "share_in_category": "its share of what they buy in its category",
        "substitute_lead": "whether they bought a substitute since",
        "category_expected": "their taste for its category, times its share there",
    },
    _fill,
)


@kernel
def _categories(
    out: FloatArray,
    day: int,
    starts: IntArray,
    products: IntArray,
    pairs: IntArray,
    pair_starts: IntArray,
    pair_rows: IntArray,
    pair_products: IntArray,
    days: IntArray,
    basket_of_row: IntArray,
    shares: FloatArray,
    categories: IntArray,
    category_count: int,
    market_share: FloatArray,
) -> None:
    """Uncategorised products, numbered -1, gather in a last slot that is never read."""
    share, latest, purchases, distinct = 0, 1, 2, 3
    slots, pair_shares = np.zeros((category_count + 1, 4)), np.zeros(len(pair_products))
    for customer in range(len(starts) - 1):
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            slot, last = categories[pair_products[pair]], pair_rows[pair + 1] - 1
            for row in range(pair_rows[pair], last + 1):
                pair_shares[pair] += shares[basket_of_row[row], STEADY]
            if not slots[slot, distinct] or days[last] > slots[slot, latest]:
                slots[slot, latest] = days[last]
            slots[slot, share] += pair_shares[pair]
            slots[slot, purchases] += last + 1 - pair_rows[pair]
            slots[slot, distinct] += 1
        for column in range(starts[customer], starts[customer + 1]):
            slot, pair = categories[products[column]], pairs[column]
            if slot < 0:
                continue
            out[0, column] = slots[slot, share]
            out[5, column] = slots[slot, share] * market_share[products[column]]
            if slots[slot, distinct]:
                out[1, column] = day - slots[slot, latest]
                out[2, column] = slots[slot, purchases] / slots[slot, distinct]
            if pair >= 0:
                out[3, column] = pair_shares[pair] / slots[slot, share]
                out[4, column] = slots[slot, latest] - days[pair_rows[pair + 1] - 1]
        for pair in range(pair_starts[customer], pair_starts[customer + 1]):
            for value in range(4):
                slots[categories[pair_products[pair]], value] = 0
