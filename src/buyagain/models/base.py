"""What every model is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from buyagain.arrays import FloatArray, IntArray
from buyagain.ledger.histories import Histories
from buyagain.ranking.selection import Ranking, Selector
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData
from buyagain.top_k import Scored


@dataclass
class Model(ABC):
    """Scores are a pure function of one history, the product statistics and the day.

    Fields are settings, or fitted parts if declared with `init=False`. All are saved.
    """

    name: ClassVar[str]
    # Has fitted parts. A model without any can answer from any model folder.
    learns: ClassVar[bool] = False
    # `again` and `basket` each need a fit of their own.
    per_mode: ClassVar[bool] = False
    # Its fitted parts hold customers' purchases, so `forget` fits it again.
    keeps_customers: ClassVar[bool] = False

    def fit(self, data: TrainingData, mode: Mode) -> None:  # noqa: B027
        """Learn the fitted parts, if there are any."""

    @abstractmethod
    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        """Score candidates for purchases up to and on `day`.

        Selection drops what the mode does not list, and fills short lists with what sells now.
        """

    def rank(
        self,
        selector: Selector,
        histories: Histories,
        day: int,
        k: int,
        hidden: Sequence[IntArray] | None = None,
    ) -> Ranking:
        """Score in the selector's mode, and keep each customer's k best that it allows."""
        scored = self.score(histories, selector.statistics, day, selector.mode)
        return selector.select(scored, histories, day, k, hidden)


@dataclass
class PastProductsModel(Model):
    """A model that scores only what the customer has bought."""

    @abstractmethod
    def score_pairs(
        self, histories: Histories, statistics: ProductStatistics, day: int
    ) -> FloatArray:
        """Return a score for each of `histories.pairs`."""

    def score(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Scored:
        pairs = histories.pairs
        return Scored(pairs.starts, pairs.products, self.score_pairs(histories, statistics, day))
