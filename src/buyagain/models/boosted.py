"""The default ranker: LambdaMART on habit, rhythm, trend and company."""

from dataclasses import dataclass, field, replace

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.models.limits import check_range
from buyagain.ranking.forest import Forest
from buyagain.ranking.linear import Linear
from buyagain.ranking.training import Examples, grow_trees
from buyagain.settings import Mode


@dataclass
class Boosted(Featured):
    """score = the score of `logistic` + the sum of the trees

    Habit and trend multiply, which trees learn slowly and a log-linear start has for free. So few
    trees are needed, and a shop with little data stays near a model that cannot overfit much.
    """

    name = "boosted"
    trees: int = 80
    linear: Linear | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, trees=(1, 10_000))

    @property
    def trained(self) -> bool:
        return self.forest is not None

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.linear = Linear.fit(examples)
        self.forest = grow_trees(
            replace(examples, offsets=examples.offsets + self.linear.predict(examples.features)),
            None,
            list(self.features(mode)),
            trees=self.trees,
            objective="lambdarank",
            lambdarank_truncation_level=10,
            learning_rate=0.05,
            num_leaves=32,
            max_bin=63,
            min_data_in_leaf=100,
            lambda_l2=10,
            feature_fraction=0.5,
        )

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.linear and self.forest
        return self.linear.predict(features) + self.forest.predict(features)

    def importances(self) -> FloatArray:
        assert self.linear and self.forest
        return self.linear.importances
