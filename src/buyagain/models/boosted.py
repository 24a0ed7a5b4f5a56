"""The default ranker: LambdaMART and a small network, on habit, rhythm, trend and similarity."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from buyagain.arrays import FloatArray
from buyagain.learners.boosting import Boosting
from buyagain.learners.examples import Examples
from buyagain.learners.forest import Forest
from buyagain.learners.linear import fit_linear
from buyagain.learners.network import Network
from buyagain.learners.scaling import FeatureScaler
from buyagain.models.feature_ranker import FeatureRanker
from buyagain.models.limits import check_range
from buyagain.parallel import run_in_parallel
from buyagain.settings import Mode
from buyagain.stored import stored

TREE_SETTINGS: dict[str, Any] = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 10,
    "lambdarank_norm": False,
    "learning_rate": 0.16,
    "num_leaves": 32,
    "max_bin": 31,
    "min_data_in_leaf": 400,
    "lambda_l2": 100,
    "feature_fraction": 0.3,
    "bin_construct_sample_cnt": 30_000,
    # LightGBM's threads wait for one another at every split, which on a busy machine takes
    # several times as long as one thread does.
    "num_threads": 1,
}
# The regression carries over better than the network to weeks unlike any before.
REGRESSION_SHARE = 0.3
# A basket's recall is a share of its size, so a hit in a small one is worth more.
BASKET_WEIGHT_POWER = -0.4


@stored(network="network", forest="forest")
@dataclass
class Boosted(FeatureRanker):
    """score = 0.7 × network + 0.3 × logistic regression + trees

    Habit and trend multiply, which trees learn slowly and the other two have for free. So the
    trees start from them, and a few are enough to put right the top of each list.
    """

    name = "boosted"
    trees: int = 28  # 0 leaves the network alone
    # The regression is folded into the network's linear term.
    network: Network | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, trees=(0, 10_000))

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.begin_learning(examples, mode)()

    def begin_learning(self, examples: Examples, mode: Mode) -> Callable[[], None]:
        self.scaler, self.forest = FeatureScaler.fit(examples.features), None
        if not self.trees:
            self.network = Network.fit(self.scaler.by_candidate(examples.features), examples)
            return lambda: None
        weights = examples.wanted ** (0.0 if mode == "again" else BASKET_WEIGHT_POWER)
        weights = (weights / weights.mean()).repeat(examples.sizes)
        boosting, start = run_in_parallel(
            lambda: Boosting(examples, list(self.features(mode)), weights, **TREE_SETTINGS),
            lambda: self._learn_start(examples),
        )

        def grow() -> None:
            self.forest = boosting.grow(self.trees, start + examples.offsets)

        return grow

    def _learn_start(self, examples: Examples) -> FloatArray:
        """Learn the network and the regression, and return their scores for the examples."""
        assert self.scaler
        inputs = self.scaler.by_candidate(examples.features)
        self.network, linear = Network.fit(inputs, examples), fit_linear(inputs, examples)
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
