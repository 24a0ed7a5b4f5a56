"""The default ranker: LambdaMART and a small network, on habit, rhythm, trend and company."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.models.limits import check_range
from buyagain.ranking.forest import Forest
from buyagain.ranking.inputs import Inputs
from buyagain.ranking.linear import fit_linear
from buyagain.ranking.network import Network
from buyagain.ranking.training import Examples, grow_trees
from buyagain.settings import Mode

TREE_SETTINGS = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 10,
    "learning_rate": 0.1,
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
    trees: int = 60  # 0 leaves the network alone
    # The regression is folded into the network's linear term.
    network: Network | None = field(default=None, init=False, repr=False)
    forest: Forest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, trees=(0, 10_000))

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.inputs, self.forest = Inputs.fit(examples.features), None
        inputs = self.inputs.by_candidate(examples.features)
        if not self.trees:
            self.network = Network.fit(inputs, examples)
            return
        linear, names = fit_linear(inputs, examples), list(self.features(mode))
        started = replace(examples, offsets=examples.offsets + np.einsum("ij,j", inputs, linear[0]))
        # One core each. LightGBM's own threads wait for one another at every split, which on a
        # busy machine takes several times as long as one thread does.
        with ThreadPoolExecutor(1) as beside:
            network = beside.submit(Network.fit, inputs, examples)
            self.forest = grow_trees(
                started, names, trees=self.trees, num_threads=1, **TREE_SETTINGS
            )
        self.network = network.result()
        self.network.weights[:1] += linear

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.inputs and self.network
        scores = self.network.predict(self.inputs(features))
        return (scores + self.forest.predict(features)) / 2 if self.forest else scores

    def importances(self) -> FloatArray:
        """The size of each feature's linear weight, and its share of the trees' gain, alike."""
        assert self.inputs and self.network
        weights = np.abs(self.network.weights[0, : len(self.inputs.knees)])
        gains = self.forest.importances if self.forest else 0 * weights
        return np.asarray(weights / (weights.sum() or 1) + gains / (gains.sum() or 1))
