"""A logistic regression that corrects the rhythms' odds by what happened in this shop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.arrays import BoolArray, FloatArray
from buyagain.learners.linear import fit_logistic
from buyagain.stored import stored

# 1 / variance of the normal priors at 0, which leave a shop of few orders to its rhythms.
SLOPE_PRIOR = 30.0
LEVEL_PRIOR = 2.0
MAX_EXAMPLES = 150_000


@stored("correction", level="level", slopes="slopes", lows="lows", highs="highs")
@dataclass
class Correction:
    level: float
    slopes: FloatArray
    # Signals are held to the range that was seen, so that no slope is followed beyond it.
    lows: FloatArray
    highs: FloatArray

    @classmethod
    def fit(cls, signals: FloatArray, hits: BoolArray, odds_before: FloatArray) -> Self:
        """`signals` has a row for each."""
        some = slice(None, None, -(-len(hits) // MAX_EXAMPLES))
        columns = np.asarray(signals[:, some], float)
        centre = columns.mean(axis=1)
        design = np.vstack([np.ones(columns.shape[1]), columns - centre[:, None]])
        prior = np.array([LEVEL_PRIOR, *[SLOPE_PRIOR] * len(columns)])
        best = fit_logistic(design, hits[some], odds_before[some], prior, 0 * prior, 1e-7)
        level = float(best[0] - best[1:] @ centre)
        return cls(
            level, *np.array([best[1:], columns.min(axis=1), columns.max(axis=1)], np.float32)
        )

    def shifts(self, columns: FloatArray) -> FloatArray:
        """Return what to add to the log odds of each column."""
        shifts = np.full(columns.shape[1], self.level)
        # Not a matrix product, whose rounding depends on how many columns there are.
        for terms in columns.clip(self.lows[:, None], self.highs[:, None]) * self.slopes[:, None]:
            shifts += terms
        return shifts
