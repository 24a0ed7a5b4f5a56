"""The four models of Bhagat et al., "Buy It Again" (KDD 2018).

Each lists only the products that are repeat purchasable: those whose RCP is above the threshold.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from buyagain.features.equations import log_normal_density, mpg_rate, pg_rate
from buyagain.ledger.histories import Histories, Pairs
from buyagain.models.base import PastProductsModel
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.statistics.products import ProductStatistics, Repeats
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
        curve = _curve(self.equation, day, pairs, statistics.repeats)
        if self.equation in (PG, MPG):  # for a whole array, five times as fast as in the kernel
            np.negative(np.expm1(curve, out=curve), out=curve)
        weights = statistics.derived(_trust if self.equation in (ATD, PG) else _rcp)
        return _weighted(curve, pairs.products, weights)


def _rcp(statistics: ProductStatistics) -> FloatArray:
    return np.where(statistics.repeats.repeatable, statistics.repeats.rcp, -np.inf)


def _trust(statistics: ProductStatistics) -> FloatArray:
    trust = np.where(statistics.column(REPEATERS) < PROVEN_REPEATERS, THIN_DISCOUNT, 1.0)
    return np.where(statistics.repeats.repeatable, trust, -np.inf)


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
def _curve(equation: int, day: int, pairs: Pairs, repeats: Repeats) -> FloatArray:
    """Return what depends on time: a density, −λ, or for `rcp` just 1."""
    _, _, products, counts, first, last = pairs
    _, interval, mu, sigma, alpha, beta, _ = repeats
    curve = np.ones(len(products))
    for pair in range(len(products)):
        own = np.uintp(products[pair])
        k, span, t = float(counts[pair]), float(last[pair] - first[pair]), float(day - last[pair])
        if equation == ATD:
            curve[pair] = log_normal_density(t, mu[own], sigma[own])
        elif equation == PG:
            curve[pair] = -pg_rate(k, span, t, alpha[own], beta[own])
        elif equation == MPG:
            curve[pair] = -mpg_rate(k, span, t, alpha[own], beta[own], interval[own])
    return curve


@kernel
def _weighted(curve: FloatArray, products: IntArray, weights: FloatArray) -> FloatArray:
    """Multiply in place by each product's weight, of which -inf hides it."""
    for pair in range(len(curve)):
        weight = weights[np.uintp(products[pair])]
        curve[pair] = weight * curve[pair] if weight >= 0 else weight
    return curve
