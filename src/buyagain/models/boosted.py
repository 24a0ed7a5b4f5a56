"""The default ranker: LambdaMART and a small network, on habit, rhythm, trend and company."""

from dataclasses import dataclass, field, replace

import numpy as np

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.models.limits import check_range
from buyagain.ranking.forest import Forest
from buyagain.ranking.inputs import Inputs, weighted_sums
from buyagain.ranking.linear import fit_linear
from buyagain.ranking.network import Network
from buyagain.ranking.training import Examples, grow_trees
from buyagain.settings import Mode

TREE_SETTINGS = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 10,
    "learning_rate": 0.08,
    "num_leaves": 32,
    "max_bin": 31,
    "min_data_in_leaf": 300,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "bin_construct_sample_cnt": 30_000,
}


@dataclass
class Boosted(Featured):
    """score = ((logistic regression + trees) + network) / 2

    Habit and trend multiply, which trees learn slowly and a log-linear start has for free, so few
    trees are needed. The network errs in other places than they do, and the mean beats both.
    """

    name = "boosted"
    trees: int = 60
    # The regression is folded into the network's linear term.
    network: Network | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, trees=(1, 10_000))

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.inputs = Inputs.fit(examples.features)
        inputs = self.inputs(examples.features)
        linear = fit_linear(inputs, examples)
        self.network = Network.fit(inputs, examples)
        self.network.weights[:1] += linear
        started = replace(examples, offsets=examples.offsets + weighted_sums(linear, inputs)[0])
        del inputs
        names = list(self.features(mode))
        self.forest = grow_trees(started, names, trees=self.trees, **TREE_SETTINGS)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.inputs and self.network and self.forest
        return (self.network.predict(self.inputs(features)) + self.forest.predict(features)) / 2

    def importances(self) -> FloatArray:
        """The size of each feature's linear weight, and its share of the trees' gain, alike."""
        assert self.network and self.forest
        gains = self.forest.importances
        weights = np.abs(self.network.weights[0, : len(gains)])
        return np.asarray(weights / (weights.sum() or 1) + gains / (gains.sum() or 1))
