"""Logistic regression on the ranker's features, which the paper names as its next step."""

from dataclasses import dataclass, field

from buyagain.arrays import FloatArray
from buyagain.models.featured import Featured
from buyagain.ranking.linear import Linear
from buyagain.ranking.training import Examples
from buyagain.settings import Mode


@dataclass
class Logistic(Featured):
    """score = the log-odds of a purchase, linear in the logarithms of the features"""

    name = "logistic"
    linear: Linear | None = field(default=None, init=False, repr=False)

    @property
    def trained(self) -> bool:
        return self.linear is not None

    def learn(self, examples: Examples, mode: Mode) -> None:
        self.linear = Linear.fit(examples)

    def predict(self, features: FloatArray) -> FloatArray:
        assert self.linear
        return self.linear.predict(features)

    def importances(self) -> FloatArray:
        assert self.linear
        return self.linear.importances
