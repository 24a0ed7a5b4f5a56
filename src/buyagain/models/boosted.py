"""The default ranker: LambdaMART and a small network, on habit, rhythm, trend and similarity."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from buyagain.learners.boosting import Boosting
from buyagain.learners.examples import Examples
from buyagain.learners.forest import Forest
from buyagain.learners.linear import fit_linear
from buyagain.learners.network import Network
from buyagain.learners.scaling import FeatureScaler
from buyagain.models.feature_ranker import FeatureRanker
from buyagain.models.limits import check_range
from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.parallel import run_in_parallel
from buyagain.settings import Mode
from buyagain.stored import stored

TREE_SETTINGS: dict[str, Any] = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 10,
    "lambdarank_norm": False,
    "num_leaves": 32,
    "max_bin": 31,
    "min_data_in_leaf": 400,
    "lambda_l2": 100,
    "feature_fraction": 0.3,
    # LightGBM's threads wait for one another at every split, which on a busy machine takes
    # several times as long as one thread does.
    "num_threads": 1,
}
# The regression carries over better than the network to weeks unlike any before.
REGRESSION_SHARE = 0.3
# A basket's recall is a share of its size, so a hit in a small one is worth more.
BASKET_WEIGHT_POWER = -0.4


class Training(NamedTuple):
    max_steps: int  # of the network
    trees: int
    learning_rate: float
    binned_rows: int  # the sample in which the trees' thresholds are looked for


# On validation weeks, more training makes baskets worse and repeats better.
TRAINING = {"again": Training(3_000, 28, 0.16, 30_000), "basket": Training(1_000, 14, 0.25, 10_000)}


@stored(network="network", forest="forest")
@dataclass
class Boosted(FeatureRanker):
    """score = 0.7 × network + 0.3 × logistic regression + trees

    Habit and trend multiply, which trees learn slowly and the other two have for free. So the
    trees start from them, and a few are enough to put right the top of each list.
    """

    name = "boosted"
    trees: int | None = None  # by default the mode's; 0 leaves the network alone
    # The regression is folded into the network's linear term.
    network: Network | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trees is not None:
            check_range(self, trees=(0, 10_000))

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.begin_learning(examples, mode)()

    def begin_learning(self, examples: Examples, mode: Mode) -> Callable[[], None]:
        self.scaler, self.forest = FeatureScaler.fit(examples.features), None
        training = TRAINING[mode]
        trees = training.trees if self.trees is None else int(self.trees)
        if not trees:
            inputs = self.scaler.by_candidate(examples.features)
            self.network = Network.fit(inputs, examples, training.max_steps)
            return lambda: None
        weights = examples.wanted ** (0.0 if mode == "again" else BASKET_WEIGHT_POWER)
        weights = (weights / weights.mean()).repeat(examples.sizes)
        settings = TREE_SETTINGS | {
            "learning_rate": training.learning_rate,
            "bin_construct_sample_cnt": training.binned_rows,
        }
        boosting, start = run_in_parallel(
            lambda: Boosting(examples, list(self.features(mode)), weights, **settings),
            lambda: self._learn_start(examples, training.max_steps),
        )

        def grow() -> None:
            self.forest = boosting.grow(trees, start + examples.offsets)

        return grow

    def _learn_start(self, examples: Examples, max_steps: int) -> FloatArray:
        """Learn the network and the regression, and return their scores for the examples."""
        assert self.scaler
        inputs = self.scaler.by_candidate(examples.features)
        self.network, linear = (
            Network.fit(inputs, examples, max_steps),
            fit_linear(inputs, examples),
        )
        self.network.outputs[0, 1:] *= 1 - REGRESSION_SHARE
        self.network.weights[:1] += REGRESSION_SHARE * (linear - self.network.weights[:1])
        return self.network.fitted_values(inputs)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.scaler and self.network
        scores = self.network.predict(self.scaler(features))
        return scores + self.forest.predict(features) if self.forest else scores

    def importances(self) -> FloatArray:
        """The size of each feature's linear weight, and its share of the trees' gain, alike."""
        assert self.scaler and self.network
        weights = np.abs(self.network.weights[0, : len(self.scaler.knees)])
        gains = self.forest.importances if self.forest else 0 * weights
        return np.asarray(weights / (weights.sum() or 1) + gains / (gains.sum() or 1))
