"""Gradient-boosted trees over habit, rhythm, trend and company."""

from dataclasses import dataclass, field

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.ranking.forest import Forest
from buyagain.ranking.training import Examples, grow_trees
from buyagain.settings import Mode


@dataclass
class Boosted(Featured):
    name = "boosted"
    trees: int = 150
    forest: Forest | None = field(default=None, init=False, repr=False)

    @property
    def trained(self) -> bool:
        return self.forest is not None

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.forest = grow_trees(
            examples, None, list(self.features(mode)), trees=self.trees, objective="binary",
            learning_rate=0.07, num_leaves=32, max_bin=63, min_data_in_leaf=100, lambda_l2=10, feature_fraction=0.5,
        )  # fmt: skip

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.forest
        return self.forest.predict(features)

    def importances(self) -> FloatArray:
        assert self.forest
        return self.forest.importances
