"""How a product compares with what the customer usually picks."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel
from buyagain.ranking.features.family import Batch, Family
from buyagain.ranking.features.market import sales_rates
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import LOG_PRICE, PRICED


def _traits(statistics: ProductStatistics) -> FloatArray:
    """Each product's popularity, trend and price, on a log scale."""
    _, _, week, _, _, ever = statistics.derived(sales_rates)
    with np.errstate(invalid="ignore"):
        price = statistics.column(LOG_PRICE) / statistics.column(PRICED)
    traits = np.log(ever + 1e-5), np.log((week + 1e-4) / (ever + 1e-4)), price
    return np.column_stack(traits).astype(np.float32)


def _fill(batch: Batch, out: FloatArray) -> None:
    pairs, traits = batch.histories.pairs, batch.statistics.derived(_traits)
    _compare(out, *batch.candidates[:2], pairs.starts, pairs.products, pairs.counts, traits)


AFFINITY = Family(
    {
        "mainstream": "how much they keep to bestsellers",
        "fashionable": "how well their products are selling now",
        "popularity_gap": "its popularity, against that of their products",
        "price_gap": "its price, against that of their products",
    },
    _fill,
)


@kernel
def _compare(
    out: FloatArray,
    starts: IntArray,
    products: IntArray,
    pair_starts: IntArray,
    pair_products: IntArray,
    counts: IntArray,
    traits: FloatArray,
) -> None:
    usual = np.empty(3)
    for customer in range(len(starts) - 1):
        for trait in range(3):
            total, weights = 0.0, 0.0
            for pair in range(pair_starts[customer], pair_starts[customer + 1]):
                value = traits[pair_products[pair], trait]
                if not np.isnan(value):
                    total, weights = total + counts[pair] * value, weights + counts[pair]
            usual[trait] = total / weights
        for column in range(starts[customer], starts[customer + 1]):
            out[0, column], out[1, column] = usual[0], usual[1]
            out[2, column] = traits[products[column], 0] - usual[0]
            out[3, column] = traits[products[column], 2] - usual[2]
