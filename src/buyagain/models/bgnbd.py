"""BG/NBD for each product, which the paper names as future work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from buyagain.days import WEEK
from buyagain.ledger.catalogue import ProductSubset
from buyagain.ledger.histories import Histories, Pairs
from buyagain.models.base import PastProductsModel
from buyagain.models.bgnbd_likelihood import Buyers, chance_of_purchase, fit_bgnbd
from buyagain.models.limits import check_choice
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData
from buyagain.stored import stored

# Gives the chance of a purchase within so many days, for the chosen pairs.
Curve: TypeAlias = Callable[[float, IntArray | slice], FloatArray]

VARIANTS = ("modified", "classic")


@stored(products="products", parameters="parameters")
@dataclass
class BetaGeometric(PastProductsModel):
    """score = P(still a buyer of the product) × P(a purchase within a week, if so)

    Each product is drawn towards its category's fit, and each category towards the shop's.
    The `classic` variant, unlike the default, holds one-time buyers alive for ever.
    """

    name = "bgnbd"
    learns = True

    variant: str = "modified"
    products: ProductSubset = field(init=False)
    # r, α (days), a and b for each of `products`, and last the shop's, for any other product.
    parameters: FloatArray = field(init=False)

    def __post_init__(self) -> None:
        check_choice(self, "variant", VARIANTS)

    def fit(self, data: TrainingData, mode: Mode) -> None:
        pairs, classic = data.sample.pairs, self.variant == "classic"
        buyers = _buyers(pairs, data.day)
        self.products = ProductSubset.of(np.unique(pairs.products), len(data.catalogue))
        rows = self.products.rows[pairs.products]
        kinds, kind = np.unique(
            data.catalogue.categories[self.products.products], return_inverse=True
        )
        whole = fit_bgnbd(buyers, classic=classic)
        pools = np.repeat(whole, len(kinds), axis=0)
        if len(kinds) > 1:
            pools = fit_bgnbd(buyers, kind[rows], classic, pools)
        self.parameters = np.vstack([fit_bgnbd(buyers, rows, classic, pools[kind]), whole])

    def score_pairs(
        self, histories: Histories, statistics: ProductStatistics, day: int
    ) -> FloatArray:
        return self.curve(histories, day)(WEEK, slice(None))

    def curve(self, histories: Histories, day: int) -> Curve:
        buyers, classic = _buyers(histories.pairs, day), self.variant == "classic"
        parameters = self.parameters[self.products.rows[histories.pairs.products]]
        return lambda days, pairs: chance_of_purchase(
            buyers.take(pairs), parameters[pairs], days, classic
        )


def _buyers(pairs: Pairs, day: int) -> Buyers:
    first = pairs.first.astype(float)
    return Buyers(pairs.counts - 1, pairs.last - first, np.maximum(day, pairs.last) - first)
