"""The four models of Bhagat et al., "Buy It Again" (KDD 2018).

Each lists only the products that are repeat purchasable: those whose RCP is above the threshold.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from buyagain.arrays import AnyArray, BoolArray, FloatArray, IntArray, kernel
from buyagain.models.base import PastProductsModel
from buyagain.orders.histories import Histories
from buyagain.statistics.equations import log_normal_density, mpg_rate, pg_rate
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import REPEATERS

RCP, ATD, PG, MPG = range(4)
# `atd` and `pg` assume that a product is bought again. Where that is unproven, it goes last.
PROVEN_REPEATERS = 2
THIN_DISCOUNT = 0.01


@dataclass
class PaperModel(PastProductsModel):
    equation: ClassVar[int]

    def score_pairs(
        self, histories: Histories, statistics: ProductStatistics, day: int
    ) -> FloatArray:
        pairs = histories.pairs
        own = pairs.products, pairs.counts, pairs.first, pairs.last
        known: tuple[AnyArray, ...] = statistics.repeats
        scores = _scores(self.equation, day, *own, *known)
        if self.equation in (ATD, PG):
            scores[statistics.column(REPEATERS)[pairs.products] < PROVEN_REPEATERS] *= THIN_DISCOUNT
        return scores


@dataclass
class RepeatCustomerProbability(PaperModel):
    """score = RCP = buyers who bought the product on more than one day / all its buyers"""

    name = "rcp"
    equation = RCP


@dataclass
class AggregateTimeDistribution(PaperModel):
    """score = the density at t of a log-normal fitted to the repeat buyers' mean intervals"""

    name = "atd"
    equation = ATD


@dataclass
class PoissonGamma(PaperModel):
    """score = 1 − exp(−λ), λ = (k + α) / (T + β), T being the days since the first purchase"""

    name = "pg"
    equation = PG


@dataclass
class ModifiedPoissonGamma(PaperModel):
    """score = RCP × (1 − exp(−λ)), λ = (k + α) / (t_purch + 2 |t_mean − t| + β)

    From t = 2 t_mean on, λ is that of `pg`.
    """

    name = "mpg"
    equation = MPG


@kernel
def _scores(
    equation: int,
    day: int,
    products: IntArray,
    counts: IntArray,
    first: IntArray,
    last: IntArray,
    rcp: FloatArray,
    interval: FloatArray,
    mu: FloatArray,
    sigma: FloatArray,
    alpha: FloatArray,
    beta: FloatArray,
    repeatable: BoolArray,
) -> FloatArray:
    """The first four arrays have an entry for each pair, the rest for each product."""
    scores = np.full(len(products), -np.inf)
    for pair, product in enumerate(products):
        if not repeatable[product]:
            continue
        k, span, t = float(counts[pair]), float(last[pair] - first[pair]), float(day - last[pair])
        if equation == RCP:
            scores[pair] = rcp[product]
        elif equation == ATD:
            scores[pair] = log_normal_density(t, mu[product], sigma[product])
        elif equation == PG:
            scores[pair] = -math.expm1(-pg_rate(k, span, t, alpha[product], beta[product]))
        else:
            rate = mpg_rate(k, span, t, alpha[product], beta[product], interval[product])
            scores[pair] = rcp[product] * -math.expm1(-rate)
    return scores
