"""The candidates and features that `boosted` and `logistic` share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from buyagain.arrays import FloatArray, IntArray
from buyagain.models.two_stage import TwoStage
from buyagain.orders.histories import Histories
from buyagain.ranking import candidates
from buyagain.ranking.candidates import Candidates
from buyagain.ranking.company.neighbours import Neighbours
from buyagain.ranking.features import category, customer, habit, market, paper, quantity
from buyagain.ranking.features.family import Batch, Family, Rows, featurize
from buyagain.ranking.selection import Scored
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics, best_first

FAMILIES = {
    "habit": habit.HABIT,
    "trend": market.TREND,
    "customer": customer.CUSTOMER,
    "product": market.PRODUCT,
    "rhythm": habit.RHYTHM,
    "quantity": quantity.QUANTITY,
    "category": category.CATEGORY,
    "paper": paper.PAPER,
    "price": market.PRICE,
    "person": customer.PERSON,
}
TRENDING = 60
FROM_NEIGHBOURS = 30


def trending(statistics: ProductStatistics) -> IntArray:
    day, days, week, *_ = statistics.derived(market.sales_rates)
    return best_first(day + days + week, TRENDING)


@dataclass
class Featured(TwoStage):
    families: str = "habit,trend,customer,product,rhythm,quantity,category,paper,price,company"
    neighbours: Neighbours | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        known = {
            **FAMILIES,
            "company": Family(
                {"company": "what buyers of their other products also buy"}, self._fill_company
            ),
        }
        self._families = [known[name] for name in self.families.split(",")]

    def fit_company(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
        self.neighbours = Neighbours.fit(
            past, len(statistics), 50, tfidf=True, most_products=10_000, most_per_customer=100
        )

    def _weights(self, histories):
        return np.sqrt(histories.pairs.counts)

    def _fill_company(self, batch: Batch, out: FloatArray) -> None:
        out[0] = self.neighbours.score(
            batch.histories.pairs, self._weights(batch.histories), *batch.candidates[:2]
        )

    def sources(
        self, histories: Histories, statistics: ProductStatistics
    ) -> Mapping[str, Scored | Candidates]:
        return {
            "own": candidates.own(histories),
            "trending": candidates.for_everyone(statistics.derived(trending), histories),
            "neighbours": self.neighbours.suggest(
                histories.pairs, self._weights(histories), FROM_NEIGHBOURS, -np.inf
            ),
        }

    def promise(self, rows: Rows) -> FloatArray:
        f = rows.features
        return f[4] + 0.5 * f[1] + 2 * f[14] + 1e-3

    def features(self, mode: Mode) -> Mapping[str, str]:
        return {name: text for family in self._families for name, text in family.features.items()}

    def rows(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> Rows:
        if mode == "again":
            listed = candidates.own(histories)
        else:
            sources = list(self.sources(histories, statistics).values())
            listed = candidates.blend(histories, sources, len(statistics))
        return featurize(self._families, Batch(histories, statistics, day, listed))
