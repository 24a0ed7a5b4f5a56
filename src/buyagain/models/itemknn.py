"""Products like those the customer buys."""

from dataclasses import dataclass, field

from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.limits import check_choice, check_range
from buyagain.numeric.top_k import Scored
from buyagain.settings import Mode
from buyagain.similarity.matrices import shares
from buyagain.similarity.neighbours import Neighbours
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData
from buyagain.stored import stored


@stored(nearest="item_neighbours")
@dataclass
class ItemKNN(Model):
    """Item-to-item collaborative filtering.

        score(p) = Σ w_i × S_ip over the customer's products i

    w_i is i's share of their purchases. S holds each product's cosine with its `neighbours`
    nearest, itself included.
    """

    name = "itemknn"
    learns = True
    neighbours: int = 50
    similarity: str = "cosine"
    nearest: Neighbours = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_range(self, neighbours=(1, 1000))
        check_choice(self, "similarity", ("cosine", "tfidf"))

    def fit(self, data: TrainingData, mode: Mode) -> None:
        tfidf = self.similarity == "tfidf"
        self.nearest = Neighbours.fit(
            data.sample, len(data.catalogue), self.neighbours, tfidf=tfidf
        )

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        pairs = histories.pairs
        weights = shares(pairs)
        if mode != "again":
            return self.nearest.suggest(pairs, weights)
        others = self.nearest.score(pairs, weights, pairs.starts, pairs.products)
        return Scored(pairs.starts, pairs.products, weights + others)
