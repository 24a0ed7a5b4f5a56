"""The recipe with which Anton Protopopov won RetailHero 2020."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from buyagain.errors import MissingExtraError
from buyagain.features import customer, recipe
from buyagain.features.family import Family, FeatureInputs, past_products
from buyagain.learners.boosting import Boosting
from buyagain.learners.examples import Examples
from buyagain.learners.forest import MAX_LEAVES, Forest
from buyagain.ledger.histories import Histories
from buyagain.models.limits import check_choice, check_range
from buyagain.models.two_stage import TwoStage
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.top_k import Scored
from buyagain.progress import log
from buyagain.ranking import candidates
from buyagain.settings import Mode
from buyagain.similarity import cooccurrence, product_map
from buyagain.similarity.als import AlsFactors
from buyagain.similarity.cooccurrence import Cooccurrence
from buyagain.similarity.matrices import shares
from buyagain.similarity.neighbours import Neighbours
from buyagain.similarity.product_map import ProductMap
from buyagain.similarity.sparse import best_of
from buyagain.statistics.products import ProductStatistics, best_first
from buyagain.statistics.sums import PURCHASES
from buyagain.statistics.training_data import TrainingData
from buyagain.stored import stored

OBJECTIVES = ("lambdarank", "rank_xendcg", "binary")
FROM_EACH_SOURCE = 100
OWN_MOST_FREQUENT = 50

SOURCE_FEATURES = {
    f"{source}_{kind}": f"its {kind} from {text}"
    for source, text in {
        "cosine_50": "the 50 nearest products",
        "cosine_2": "the nearest product",
        "tfidf_100": "the 100 nearest products by TF-IDF",
        "als": "matrix factorisation (ALS)",
    }.items()
    for kind in ("score", "rank")
}
HANDCRAFTED = (recipe.PAIR, recipe.SHOPPER, customer.PERSON, recipe.PRODUCT)


@stored(
    "item_models",
    cosine_50="cosine_50",
    cosine_2="cosine_2",
    tfidf_100="tfidf_100",
    factors="als",
    together="cooccurrence",
)
class ItemModels(NamedTuple):
    """What is learned from other customers, anew for each period of training weeks."""

    cosine_50: Neighbours
    cosine_2: Neighbours
    tfidf_100: Neighbours
    factors: AlsFactors
    together: Cooccurrence


def _popular(statistics: ProductStatistics) -> IntArray:
    return best_first(statistics.column(PURCHASES), FROM_EACH_SOURCE)


@stored(item_models="item_models", map="map", forest="forest")
@dataclass
class RetailHero(TwoStage):
    """Candidates from item neighbours, bestsellers and the history, ordered by LambdaMART."""

    name = "retailhero"
    max_weeks = 8
    max_lists = 10_000
    misses_per_list = 60
    objective: str = "lambdarank"
    trees: int = 200
    learning_rate: float = 0.05
    leaves: int = 32
    # Products on the UMAP map, those with most buyers first. 0 leaves the map out.
    map_products: int = product_map.MAX_PRODUCTS
    item_models: ItemModels | None = field(default=None, init=False, repr=False)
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

    def fit(self, data: TrainingData, mode: Mode) -> None:
        self.item_models = self.map = self.forest = None
        super().fit(data, mode)

    def fit_item_models(self, past: Histories, statistics: ProductStatistics, mode: Mode) -> None:
        size = len(statistics)
        # The trees learn the map's coordinates, whose axes a second fit would turn. So the first,
        # made before every training week, is kept.
        if self.item_models is None and self.map_products:
            try:
                self.map = ProductMap.fit(past, size, self.map_products)
            except MissingExtraError as error:
                log.warning("retailhero goes without its UMAP features. %s", error)
        self.item_models = ItemModels(
            Neighbours.fit(past, size, 50),
            Neighbours.fit(past, size, 2),
            Neighbours.fit(past, size, 100, tfidf=True),
            AlsFactors.fit(past, size, 16),
            Cooccurrence.fit(past, size),
        )

    def sources(self, histories: Histories, statistics: ProductStatistics) -> dict[str, Scored]:
        assert self.item_models
        pairs, weights = histories.pairs, shares(histories.pairs)
        return {
            "cosine_50": self.item_models.cosine_50.suggest(pairs, weights, FROM_EACH_SOURCE),
            "cosine_2": self.item_models.cosine_2.suggest(pairs, weights, FROM_EACH_SOURCE),
            "tfidf_100": self.item_models.tfidf_100.suggest(pairs, weights, FROM_EACH_SOURCE),
            "popular": candidates.for_everyone(statistics.derived(_popular), histories),
            "own": best_of(Scored(pairs.starts, pairs.products, weights), OWN_MOST_FREQUENT),
        }

    def features(self, mode: Mode) -> Mapping[str, str]:
        families = self._families([])
        return {name: text for family in families for name, text in family.features.items()}

    def prepare(
        self, histories: Histories, statistics: ProductStatistics, day: int, mode: Mode
    ) -> tuple[list[Family], FeatureInputs]:
        assert self.item_models
        sources, factors = (
            list(self.sources(histories, statistics).values()),
            self.item_models.factors,
        )
        if mode == "again":
            listed = past_products(histories)
        else:
            listed = candidates.blend(histories, sources, len(statistics))
        source_scores = [
            *sources[:3],
            factors.suggest(factors.solve(histories.pairs), FROM_EACH_SOURCE),
        ]
        return self._families(source_scores), FeatureInputs(histories, statistics, day, listed)

    def _families(self, source_scores: list[Scored]) -> list[Family]:
        def fill_source_scores(given: FeatureInputs, out: FloatArray) -> None:
            recipe.source_scores(source_scores, given.candidates, out)

        def fill_from(
            part: Cooccurrence | ProductMap, given: FeatureInputs, out: FloatArray
        ) -> None:
            pairs = given.histories.pairs
            out[:] = part.features(pairs, shares(pairs), *given.candidates[:2])

        families = [*HANDCRAFTED, Family(SOURCE_FEATURES, fill_source_scores)]
        if self.item_models:
            families.append(
                Family(cooccurrence.FEATURES, partial(fill_from, self.item_models.together))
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
