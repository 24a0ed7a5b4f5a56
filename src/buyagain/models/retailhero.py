"""The recipe with which Anton Protopopov won RetailHero 2020."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from buyagain.arrays import FloatArray, IntArray
from buyagain.errors import MissingExtraError
from buyagain.models.limits import check_choice, check_range
from buyagain.models.two_stage import TwoStage
from buyagain.orders.histories import Histories
from buyagain.progress import log
from buyagain.ranking import candidates
from buyagain.ranking.boosting import Boosting
from buyagain.ranking.company import cooccurrence, product_map
from buyagain.ranking.company.cooccurrence import Cooccurrence
from buyagain.ranking.company.factors import Factors
from buyagain.ranking.company.matrices import shares
from buyagain.ranking.company.neighbours import Neighbours
from buyagain.ranking.company.product_map import ProductMap
from buyagain.ranking.company.sparse import best_of
from buyagain.ranking.features import customer, recipe
from buyagain.ranking.features.family import Batch, Family
from buyagain.ranking.forest import MAX_LEAVES, Forest
from buyagain.ranking.selection import Scored
from buyagain.ranking.training import Examples
from buyagain.settings import Mode
from buyagain.statistics.products import ProductStatistics, best_first
from buyagain.statistics.shop import Shop
from buyagain.statistics.sums import PURCHASES

OBJECTIVES = ("lambdarank", "rank_xendcg", "binary")
FROM_EACH_SOURCE = 100
OWN_MOST_FREQUENT = 50

OPINIONS = {
    f"{source}_{kind}": f"its {kind} from {text}"
    for source, text in {
        "cosine_50": "the 50 nearest products",
        "cosine_2": "the nearest product",
        "tfidf_100": "the 100 nearest products by TF-IDF",
        "als": "the customer's taste (ALS)",
    }.items()
    for kind in ("score", "rank")
}
HANDCRAFTED = (recipe.PAIR, recipe.SHOPPER, customer.PERSON, recipe.PRODUCT)


class Company(NamedTuple):
    """What is learned from other customers, anew for each stretch of training weeks."""

    cosine_50: Neighbours
    cosine_2: Neighbours
    tfidf_100: Neighbours
    taste: Factors
    together: Cooccurrence


def _popular(statistics: ProductStatistics) -> IntArray:
    return best_first(statistics.column(PURCHASES), FROM_EACH_SOURCE)


@dataclass
class RetailHero(TwoStage):
    """Candidates from item neighbours, bestsellers and the history, ordered by LambdaMART."""

    name = "retailhero"
    most_weeks = 8
    most_lists = 10_000
    misses_per_list = 60
    objective: str = "lambdarank"
    trees: int = 200
    learning_rate: float = 0.05
    leaves: int = 32
    # Products on the UMAP map, those with most buyers first. 0 leaves the map out.
    map_products: int = product_map.MOST_PRODUCTS
    company: Company | None = field(default=None, init=False, repr=False)
    map: ProductMap | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_choice(self, "objective", OBJECTIVES)
        check_range(
            self, trees=(1, 10_000), learning_rate=(0.001, 1), leaves=(2, MAX_LEAVES),
            map_products=(0, 100_000),
        )  # fmt: skip

    @property
    def trained(self) -> bool:
        return self.forest is not None

    def fit(self, shop: Shop, mode: Mode) -> None:
        self.company = self.map = self.forest = None
        super().fit(shop, mode)

    def fit_company(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
        size = len(statistics)
        # The trees learn the map's coordinates, whose axes a second fit would turn. So the first,
        # made before every training week, is kept.
        if self.company is None and self.map_products:
            try:
                self.map = ProductMap.fit(past, size, self.map_products)
            except MissingExtraError as error:
                log.warning("retailhero goes without its UMAP features. %s", error)
        self.company = Company(
            Neighbours.fit(past, size, 50),
            Neighbours.fit(past, size, 2),
            Neighbours.fit(past, size, 100, tfidf=True),
            Factors.fit(past, size, 16),
            Cooccurrence.fit(past, size),
        )

    def sources(self, histories: Histories, statistics: ProductStatistics) -> dict[str, Scored]:
        assert self.company
        pairs, weights = histories.pairs, shares(histories.pairs)
        return {
            "cosine_50": self.company.cosine_50.suggest(pairs, weights, FROM_EACH_SOURCE),
            "cosine_2": self.company.cosine_2.suggest(pairs, weights, FROM_EACH_SOURCE),
            "tfidf_100": self.company.tfidf_100.suggest(pairs, weights, FROM_EACH_SOURCE),
            "popular": candidates.for_everyone(statistics.derived(_popular), histories),
            "own": best_of(Scored(pairs.starts, pairs.products, weights), OWN_MOST_FREQUENT),
        }

    def features(self, mode: Mode) -> Mapping[str, str]:
        families = self._families([])
        return {name: text for family in families for name, text in family.features.items()}

    def prepare(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> tuple[list[Family], Batch]:
        assert self.company
        sources, taste = list(self.sources(histories, statistics).values()), self.company.taste
        if mode == "again":
            listed = candidates.own(histories)
        else:
            listed = candidates.blend(histories, sources, len(statistics))
        opinions = [*sources[:3], taste.suggest(taste.solve(histories.pairs), FROM_EACH_SOURCE)]
        return self._families(opinions), Batch(histories, statistics, day, listed)

    def _families(self, opinions: list[Scored]) -> list[Family]:
        def fill_opinions(batch: Batch, out: FloatArray) -> None:
            recipe.opinions(opinions, batch.candidates, out)

        def fill_from(part: Cooccurrence | ProductMap, batch: Batch, out: FloatArray) -> None:
            pairs = batch.histories.pairs
            out[:] = part.features(pairs, shares(pairs), *batch.candidates[:2])

        families = [*HANDCRAFTED, Family(OPINIONS, fill_opinions)]
        if self.company:
            families.append(
                Family(cooccurrence.FEATURES, partial(fill_from, self.company.together))
            )
        if self.map:
            families.append(Family(product_map.FEATURES, partial(fill_from, self.map)))
        return families

    def learn(self, examples: Examples, mode: Mode) -> None:
        boosting = Boosting(
            examples, list(self.features(mode)), objective=self.objective,
            learning_rate=self.learning_rate, num_leaves=self.leaves, max_bin=63,
            min_data_in_leaf=300, lambda_l2=50, feature_fraction=0.5,
        )  # fmt: skip
        self.forest = boosting.grow(self.trees, examples.offsets)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.forest
        return self.forest.predict(features)

    def importances(self) -> FloatArray:
        assert self.forest
        return self.forest.importances
