"""How a product compares with what the customer usually picks."""

import numpy as np

from buyagain.features.family import Candidates, Family, FeatureInputs, row_numbers
from buyagain.features.market import sales_rates
from buyagain.ledger.histories import Pairs
from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import LOG_PRICE, PRICED

FEATURES = {
    "mainstream": "how much they keep to bestsellers",
    "fashionable": "how well their products are selling now",
    "popularity_gap": "its popularity, against that of their products",
    "price_gap": "its price, against that of their products",
}
ROW = row_numbers(FEATURES)
POPULARITY, TREND, PRICE = range(3)  # the columns of `_traits`


def _traits(statistics: ProductStatistics) -> FloatArray:
    """Each product's popularity, trend and price, on a log scale."""
    _, _, week, _, _, ever = statistics.derived(sales_rates)
    with np.errstate(invalid="ignore"):
        price = statistics.column(LOG_PRICE) / statistics.column(PRICED)
    traits = np.log(ever + 1e-5), np.log((week + 1e-4) / (ever + 1e-4)), price
    return np.column_stack(traits).astype(np.float32)


def _fill(inputs: FeatureInputs, out: FloatArray) -> None:
    _compare(out, inputs.candidates, inputs.histories.pairs, inputs.statistics.derived(_traits))


AFFINITY = Family(FEATURES, _fill)


@kernel
def _compare(out: FloatArray, candidates: Candidates, pairs: Pairs, traits: FloatArray) -> None:
    usual = np.empty(traits.shape[1])
    for customer in range(len(candidates.starts) - 1):
        for trait in range(len(usual)):
            total, weights = np.float64(0), 0.0
            for pair in range(pairs.starts[customer], pairs.starts[customer + 1]):
                value, count = traits[pairs.products[pair], trait], pairs.counts[pair]
                if not np.isnan(value):
                    total, weights = total + count * value, weights + count
            usual[trait] = total / weights
        for column in range(candidates.starts[customer], candidates.starts[customer + 1]):
            product = candidates.products[column]
            out[ROW.mainstream, column] = usual[POPULARITY]
            out[ROW.fashionable, column] = usual[TREND]
            out[ROW.popularity_gap, column] = traits[product, POPULARITY] - usual[POPULARITY]
            out[ROW.price_gap, column] = traits[product, PRICE] - usual[PRICE]
