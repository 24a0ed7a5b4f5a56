"""Logistic regression on the ranker's features, which the paper names as its next step."""

from dataclasses import dataclass, field

import numpy as np

from buyagain.learners.examples import Examples
from buyagain.learners.linear import fit_linear
from buyagain.learners.scaling import FeatureScaler, weighted_sums
from buyagain.models.feature_ranker import FeatureRanker
from buyagain.numeric.arrays import FloatArray
from buyagain.settings import Mode
from buyagain.stored import stored


@stored(weights="weights")
@dataclass
class Logistic(FeatureRanker):
    """score = the log-odds of a purchase, linear in the logarithms of the features"""

    name = "logistic"
    weights: FloatArray = field(default_factory=lambda: np.zeros(0), init=False, repr=False)

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.scaler = FeatureScaler.fit(examples.features)
        self.weights = fit_linear(self.scaler.by_candidate(examples.features), examples)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.scaler
        return np.asarray(weighted_sums(self.weights, self.scaler(features))[0])

    def importances(self) -> FloatArray:
        assert self.scaler
        return np.abs(self.weights[0, : len(self.scaler.knees)])
