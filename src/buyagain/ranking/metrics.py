"""How good ranked lists were, for each customer, and whether two models really differ."""

from typing import NamedTuple

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.ranking.selection import Ranking
from buyagain.ranking.targets import bought
from buyagain.settings import Mode

# Each mode's main metric, and how many products a backtest lists.
HEADLINE = {"again": "ndcg@3", "basket": "mnap@30"}
DEPTH = {"again": 10, "basket": 30}


class Hits(NamedTuple):
    """hits[c, r] is whether customer c bought what stood at rank r + 1; they bought wanted[c]."""

    hits: BoolArray
    wanted: IntArray

    @classmethod
    def of(cls, ranking: Ranking, future: Histories, depth: int) -> "Hits":
        owners = owners_of(ranking.starts)
        hits = np.zeros((len(future), depth), bool)
        ranks = np.arange(len(owners)) - ranking.starts[owners]
        hits[owners, ranks] = bought(future, ranking.starts, ranking.products)
        return cls(hits, np.diff(future.pairs.starts))

    def precision(self, k: int) -> FloatArray:
        return np.asarray(self.hits[:, :k].sum(axis=1) / k)

    def recall(self, k: int) -> FloatArray:
        return np.asarray(self.hits[:, :k].sum(axis=1) / self.wanted)

    def ndcg(self, k: int) -> FloatArray:
        """The ideal list has min(k, wanted) hits."""
        gains = 1 / np.log2(np.arange(k) + 2)
        ideal = np.cumsum(gains)[np.minimum(self.wanted, k) - 1]
        return np.asarray((self.hits[:, :k] * gains).sum(axis=1) / ideal)

    def mnap(self, k: int = 30) -> FloatArray:
        """RetailHero's normalised average precision."""
        hits = self.hits[:, :k]
        precisions = hits * hits.cumsum(axis=1) / np.arange(1, k + 1)
        return np.asarray(precisions.sum(axis=1) / np.minimum(self.wanted, k))

    def headline(self, mode: Mode) -> FloatArray:
        return self.ndcg(3) if mode == "again" else self.mnap()


class Difference(NamedTuple):
    """A mean difference with its 95% interval."""

    mean: float
    low: float
    high: float


def paired_difference(
    differences: FloatArray, customers: IntArray, weights: FloatArray | None = None
) -> Difference:
    """Average each test's difference between two models. A customer's tests count as one unit."""
    from scipy.special import stdtrit

    weights = np.ones(len(differences)) if weights is None else weights
    weights = weights / weights.sum()
    mean = float((weights * differences).sum())
    units = np.bincount(
        np.unique(customers, return_inverse=True)[1], weights * (differences - mean)
    )
    if len(units) < 2:
        return Difference(mean, -1.0, 1.0)  # every metric lies between 0 and 1
    error = np.sqrt((units**2).sum() * len(units) / (len(units) - 1))
    margin = float(stdtrit(len(units) - 1, 0.975) * error)
    return Difference(mean, mean - margin, mean + margin)
