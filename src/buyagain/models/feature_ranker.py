"""The candidates and features that `boosted` and `logistic` share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from buyagain.errors import UsageError
from buyagain.features import affinity, category, customer, habit, market, paper, quantity, rhythm
from buyagain.features.columns import CustomerColumn, product_families
from buyagain.features.family import Candidates, Family, FeatureInputs, featurize, past_products
from buyagain.learners.scaling import FeatureScaler
from buyagain.ledger.histories import Histories
from buyagain.models.two_stage import TwoStage
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.parallel import run_in_parallel
from buyagain.numeric.top_k import Scored
from buyagain.ranking import candidates
from buyagain.settings import Mode
from buyagain.similarity import svd
from buyagain.similarity.neighbours import Neighbours
from buyagain.similarity.svd import SvdEmbedding
from buyagain.statistics.products import ProductStatistics, best_first
from buyagain.stored import stored

FAMILIES = {
    "habit": habit.HABIT,
    "trend": market.TREND,
    "customer": customer.CUSTOMER,
    "person": customer.PERSON,
    "product": market.PRODUCT,
    "price": market.PRICE,
    "rhythm": rhythm.RHYTHM,
    "quantity": quantity.QUANTITY,
    "category": category.CATEGORY,
    "paper": paper.PAPER,
    "affinity": affinity.AFFINITY,
}
EVERY_MODE = "habit,trend,customer,person,product,price,rhythm,quantity,category,affinity"
TRENDING = 80
FROM_NEIGHBOURS = 30
NEIGHBOURS = {"neighbours": "what buyers of their other products also buy"}


def trending(statistics: ProductStatistics) -> IntArray:
    day, days, week, *_ = statistics.derived(market.sales_rates)
    return best_first(day + days + week, TRENDING)


@stored(
    neighbours="neighbours",
    embedding="embedding",
    scaler="scaler",
    customer_columns="customer_columns",
    product_columns="product_columns",
)
@dataclass
class FeatureRanker(TwoStage):
    """Mode `again` ranks all past products. `basket` adds trending ones and neighbours."""

    uses_columns = True
    # The feature families of each mode.
    again_families: str = EVERY_MODE
    basket_families: str = f"{EVERY_MODE},taste"
    neighbours: Neighbours | None = field(default=None, init=False, repr=False)
    embedding: SvdEmbedding | None = field(default=None, init=False, repr=False)
    scaler: FeatureScaler | None = field(default=None, init=False, repr=False)
    customer_columns: list[CustomerColumn] = field(default_factory=list, init=False, repr=False)
    product_columns: list[str] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        for listed in (self.again_families, self.basket_families):
            names, known = listed.split(","), [*FAMILIES, "neighbours", "taste"]
            if len(set(names) & set(known)) < len(names):
                raise UsageError(
                    f"{listed!r} is no list of feature families. Name each at most once, from: "
                    f"{','.join(known)}."
                )

    @property
    def trained(self) -> bool:
        return self.scaler is not None

    def family_names(self, mode: Mode) -> list[str]:
        return (self.again_families if mode == "again" else self.basket_families).split(",")

    def families(self, mode: Mode) -> list[Family]:
        fitted = {
            "neighbours": Family(NEIGHBOURS, self._fill_neighbours),
            "taste": Family(svd.FEATURES, self._fill_embedding),
        }
        families = [FAMILIES.get(name) or fitted[name] for name in self.family_names(mode)]
        families += [column.family(number) for number, column in enumerate(self.customer_columns)]
        return families + product_families(self.product_columns)

    def fit_item_models(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
        def fit_neighbours() -> None:
            if mode != "again" or "neighbours" in self.family_names(mode):
                self.neighbours = Neighbours.fit(
                    past, len(statistics), 50, tfidf=True, max_products=10_000, max_per_customer=100
                )

        def fit_embedding() -> None:
            if "taste" in self.family_names(mode):
                self.embedding = SvdEmbedding.fit(past, len(statistics))

        run_in_parallel(fit_neighbours, fit_embedding)
        named, size = statistics.settings.features, len(statistics)
        self.customer_columns = [
            CustomerColumn.fit(name, past, size) for name in named if name in past.attributes
        ]
        self.product_columns = [n for n in named if n in statistics.catalogue.table.column_names]

    def _fill_neighbours(self, given: FeatureInputs, out: FloatArray) -> None:
        assert self.neighbours
        pairs = given.histories.pairs
        out[0] = self.neighbours.score(pairs, np.sqrt(pairs.counts), *given.candidates[:2])

    def _fill_embedding(self, given: FeatureInputs, out: FloatArray) -> None:
        assert self.embedding
        self.embedding.fill(given.histories.pairs, *given.candidates[:2], out)

    def sources(
        self, histories: Histories, statistics: ProductStatistics
    ) -> Mapping[str, Scored | Candidates]:
        assert self.neighbours
        pairs = histories.pairs
        return {
            "own": past_products(histories),
            "trending": candidates.for_everyone(statistics.derived(trending), histories),
            "neighbours": self.neighbours.suggest(
                pairs, np.sqrt(pairs.counts), FROM_NEIGHBOURS, own=-np.inf
            ),
            **{
                f"by {column.name}": column.proposals(histories) for column in self.customer_columns
            },
        }

    def features(self, mode: Mode) -> Mapping[str, str]:
        return {
            name: text for family in self.families(mode) for name, text in family.features.items()
        }

    def prepare(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> tuple[list[Family], FeatureInputs]:
        if mode == "again":
            listed = past_products(histories)
        else:
            sources = list(self.sources(histories, statistics).values())
            listed = candidates.blend(histories, sources, len(statistics))
        return self.families(mode), FeatureInputs(histories, statistics, day, listed)

    def sampling_weight(self, given: FeatureInputs) -> FloatArray:
        """A rough chance of a purchase, from the customer's habit and the product's sales."""
        own = featurize([habit.HABIT], given._replace(candidates=past_products(given.histories)))
        shares = dict(zip(habit.HABIT.features, own.features, strict=True))
        by_pair = np.append(shares["share_14_visits"] + shares["share_60_days"] / 2, 0)
        _, sales, *_ = given.statistics.derived(market.sales_rates)
        _, products, pairs = given.candidates
        return np.asarray(by_pair[pairs] + 2 * sales[products] + 1e-3)
