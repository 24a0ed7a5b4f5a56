"""The customer's purchases in the product's category, where a substitute may have stood in."""

from typing import NamedTuple

import numpy as np

from buyagain.features.decay import STEADY, basket_shares
from buyagain.features.family import Candidates, Family, FeatureInputs, row_numbers
from buyagain.ledger.histories import Baskets, Pairs
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import SELLING_NOW, ProductStatistics

FEATURES = {
    "category_share": "how often they buy from its category",
    "category_days_since": "days since they bought from its category",
    "category_loyalty": "how often they stay with a product in its category",
    "share_in_category": "its share of what they buy in its category",
    "substitute_lead": "whether they bought a substitute since",
    "category_expected": "their share of its category, times its share there",
}
ROW = row_numbers(FEATURES)
# What is added up for each category of one customer.
SHARE, LAST_DAY, PURCHASES, PRODUCTS = range(4)


class Categories(NamedTuple):
    of_product: IntArray  # -1 for none
    market_share: FloatArray  # each product's share of its category's recent sales
    total: int


def _categories(statistics: ProductStatistics) -> Categories:
    sales, numbers = statistics.column(SELLING_NOW), statistics.catalogue.categories
    shares = sales / (np.bincount(numbers + 1, sales)[numbers + 1] + 1)
    return Categories(numbers, shares, int(numbers.max(initial=-1)) + 1)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    histories, categories = inputs.histories, inputs.statistics.derived(_categories)
    out[:] = np.nan
    if categories.total:
        _by_category(
            out, inputs.day, inputs.candidates, histories.pairs, histories.baskets, categories
        )


CATEGORY = Family(FEATURES, _fill)


@kernel
def _by_category(
    out: FloatArray,
    day: int,
    candidates: Candidates,
    pairs: Pairs,
    baskets: Baskets,
    categories: Categories,
) -> None:
    """Uncategorised products, numbered -1, gather in a last row of `sums` that is never read."""
    shares = basket_shares(baskets.starts, baskets.days)
    sums, pair_shares = np.zeros((categories.total + 1, 4)), np.zeros(len(pairs.products))
    for customer in range(len(candidates.starts) - 1):
        for pair in range(pairs.starts[customer], pairs.starts[customer + 1]):
            category = categories.of_product[pairs.products[pair]]
            for row in range(pairs.rows[pair], pairs.rows[pair + 1]):
                pair_shares[pair] += shares[baskets.of_row[row], STEADY]
            if not sums[category, PRODUCTS] or pairs.last[pair] > sums[category, LAST_DAY]:
                sums[category, LAST_DAY] = pairs.last[pair]
            sums[category, SHARE] += pair_shares[pair]
            sums[category, PURCHASES] += pairs.counts[pair]
            sums[category, PRODUCTS] += 1
        for column in range(candidates.starts[customer], candidates.starts[customer + 1]):
            product, pair = candidates.products[column], candidates.pairs[column]
            category = categories.of_product[product]
            if category < 0:
                continue
            share = sums[category, SHARE]
            last_day = sums[category, LAST_DAY]
            out[ROW.category_share, column] = share
            out[ROW.category_expected, column] = share * categories.market_share[product]
            if sums[category, PRODUCTS]:
                out[ROW.category_days_since, column] = day - last_day
                out[ROW.category_loyalty, column] = (
                    sums[category, PURCHASES] / sums[category, PRODUCTS]
                )
            if pair >= 0:
                out[ROW.share_in_category, column] = pair_shares[pair] / share
                out[ROW.substitute_lead, column] = last_day - pairs.last[pair]
        for pair in range(pairs.starts[customer], pairs.starts[customer + 1]):
            for value in range(4):
                sums[categories.of_product[pairs.products[pair]], value] = 0
