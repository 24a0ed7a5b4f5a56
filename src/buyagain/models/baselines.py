"""The simple rules that every other model has to beat."""

from dataclasses import dataclass

import numpy as np

from buyagain.errors import UsageError
from buyagain.ledger.histories import Histories
from buyagain.models.base import Model, PastProductsModel
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.numeric.top_k import Scored
from buyagain.ranking.selection import NO_PRODUCTS
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import PURCHASES


@dataclass
class Frequency(PastProductsModel):
    """Most often bought.

        score = k + n / (n + 1)

    k is the customer's purchase days. The product's, n, only breaks ties.
    """

    name = "frequency"

    def score_pairs(
        self, histories: Histories, statistics: ProductStatistics, day: int
    ) -> FloatArray:
        sold = statistics.column(PURCHASES)[histories.pairs.products]
        return histories.pairs.counts + sold / (sold + 1)


@dataclass
class Decayed(PastProductsModel):
    """Most often bought, counting recent purchases more.

    score = Σ exp(−age / tau) over the customer's purchase days, with age in days
    """

    name = "decayed"
    tau: float = 200.0

    def __post_init__(self) -> None:
        if not self.tau > 0:
            raise UsageError(f"tau is {self.tau}. Give a number of days above 0.")

    def score_pairs(
        self, histories: Histories, statistics: ProductStatistics, day: int
    ) -> FloatArray:
        weights = np.exp((histories.days - day) / self.tau)
        return np.bincount(owners_of(histories.pairs.rows), weights).astype(np.float64, copy=False)


@dataclass
class Popular(Model):
    """What sells now, the same for everyone.

    score = the share of the shop's baskets that held the product, decayed over a week
    """

    name = "popular"

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        if mode != "again":  # selection fills an empty list with just this
            return Scored(np.zeros(len(histories) + 1, np.int64), NO_PRODUCTS, np.zeros(0))
        pairs = histories.pairs
        return Scored(pairs.starts, pairs.products, statistics.popularity[pairs.products])
