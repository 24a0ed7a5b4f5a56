"""Matrix factorisation by alternating least squares."""

from dataclasses import dataclass, field

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.limits import check_range
from buyagain.numeric.top_k import Scored
from buyagain.settings import Mode
from buyagain.similarity.als import AlsFactors
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData
from buyagain.stored import stored

# Every product has a score, but only this many are put in order.
LISTED = 1000


@stored(embedding="embedding")
@dataclass
class ALS(Model):
    """Matrix factorisation of implicit feedback (Hu, Koren and Volinsky, 2008).

        score(p) = x · y_p

    Only the products' y are kept. The customer's x is solved from their history when asked.
    """

    name = "als"
    learns = True
    factors: int = 64
    alpha: float = 1.0
    regularization: float = 10.0
    iterations: int = 10
    embedding: AlsFactors = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_range(
            self,
            factors=(1, 256),
            alpha=(0, 1000),
            regularization=(0.001, 1_000_000),
            iterations=(1, 100),
        )

    def fit(self, data: TrainingData, mode: Mode) -> None:
        self.embedding = AlsFactors.fit(
            data.sample, len(data.catalogue), self.factors,
            alpha=self.alpha, regularization=self.regularization, iterations=self.iterations,
        )  # fmt: skip

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        pairs = histories.pairs
        customers = self.embedding.solve(pairs)
        if mode != "again":
            return self.embedding.suggest(customers, LISTED)
        scores = self.embedding.score(customers, pairs.starts, pairs.products)
        return Scored(pairs.starts, pairs.products, scores.astype(np.float64))
