"""What every model is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from buyagain.errors import PluginError
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.numeric.top_k import Scored
from buyagain.ranking.selection import Ranking, Selector
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import TrainingData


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
    # It learns from the columns that are named as features.
    uses_columns: ClassVar[bool] = False

    @property
    def is_plugin(self) -> bool:
        return not type(self).__module__.startswith("buyagain.")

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
        if self.is_plugin:
            scored = _checked(self.name, scored, len(histories), len(selector.statistics))
        return selector.select(scored, histories, day, k, hidden)


def _checked(name: str, scored: Scored, customers: int, catalogue_size: int) -> Scored:
    """Kernels test no bounds, so another package's arrays must not reach them unseen."""
    fault = f"a {type(scored).__name__} in place of Scored(starts, products, scores)"
    if isinstance(scored, tuple) and len(scored) == len(Scored._fields):
        starts, products, scores = map(np.array, scored, (np.int64, np.int32, np.float64))
        if starts.shape != (customers + 1,) or starts[0] or (np.diff(starts) < 0).any():
            fault = f"starts that are not {customers + 1} rising numbers from 0"
        elif not products.shape == scores.shape == (starts[-1],):
            fault = (
                f"{scores.size} score(s) for {products.size} product(s) in {starts[-1]} place(s)"
            )
        elif ((products < 0) | (products >= catalogue_size)).any():
            fault = f"a product number outside the catalogue's 0 to {catalogue_size - 1}"
        elif len(np.unique(owners_of(starts).astype(np.int64) << 32 | products)) < len(products):
            fault = "a product twice for one customer"
        elif (scores == np.inf).any():
            fault = "an infinite score"
        else:
            return Scored(starts, products, scores)
    raise PluginError(f"The model {name!r} returned {fault}. Correct its scoring method.")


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
