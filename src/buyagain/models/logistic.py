"""Logistic regression on the ranker's features, which the paper names as its next step."""

from dataclasses import dataclass, field

import numpy as np

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.ranking.inputs import Inputs, weighted_sums
from buyagain.ranking.linear import fit_linear
from buyagain.ranking.training import Examples
from buyagain.settings import Mode


@dataclass
class Logistic(Featured):
    """score = the log-odds of a purchase, linear in the logarithms of the features"""

    name = "logistic"
    weights: FloatArray = field(default_factory=lambda: np.zeros(0), init=False, repr=False)

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.inputs = Inputs.fit(examples.features)
        self.weights = fit_linear(self.inputs.by_candidate(examples.features), examples)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.inputs
        return np.asarray(weighted_sums(self.weights, self.inputs(features))[0])

    def importances(self) -> FloatArray:
        assert self.inputs
        return np.abs(self.weights[0, : len(self.inputs.knees)])
