"""Logistic regression on the logarithms of the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.arrays import FloatArray, kernel
from buyagain.ranking.training import Examples

MOST_ROWS = 100_000
RIDGE = 30.0
STEPS = 6
# A feature is put on a log scale from this share of its mean upwards.
KNEE = 0.1


@dataclass
class Linear:
    """score = Σ weight × log2(1 + |x| / knee) × sign(x), with a weight of its own for a missing x"""

    knees: FloatArray
    weights: FloatArray
    if_missing: FloatArray
    bias: float
    importances: FloatArray  # the size of each weight, on standardised features

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        """Maximise the ridge-penalised likelihood by Newton's method, given the sampling offsets."""
        from threadpoolctl import threadpool_limits

        step = len(examples.bought) // MOST_ROWS + 1
        features, bought = examples.features[:, ::step].copy(), examples.bought[::step]
        offsets, missing = examples.offsets[::step], np.isnan(features)
        given = np.maximum((~missing).sum(axis=1), 1)
        knees = (KNEE * np.nansum(abs(features), axis=1) / given + 1e-12).astype(np.float32)
        logs = _logs(features, knees)
        means = logs.sum(axis=1) / given
        logs = np.where(missing, 0, logs - means[:, None].astype(np.float32))
        spreads = np.sqrt((logs**2).sum(axis=1) / given) + 1e-3
        # Features that go missing together share one indicator.
        patterns = {np.packbits(row).tobytes(): n for n, row in enumerate(missing) if row.any()}
        marked = list(patterns.values())
        columns = [logs / spreads[:, None], missing[marked], np.ones((1, len(bought)))]
        design = np.concatenate(columns, dtype=np.float32)
        fitted, penalty = np.zeros(len(design)), RIDGE * np.eye(len(design))
        fitted[-1] = np.log((bought.sum() + 1) / ((~bought).sum() + 1)) - offsets.mean()
        penalty[-1, -1] = 1e-3
        with threadpool_limits(1, "blas"):  # the same sums on any machine
            for _ in range(STEPS):
                chance = (1 + np.tanh((fitted.astype(np.float32) @ design + offsets) / 2)) / 2
                scaled = design * np.sqrt(chance * (1 - chance) + 1e-3, dtype=np.float32)
                slope = design @ (bought - chance).astype(np.float32) - penalty @ fitted
                fitted += np.linalg.solve(scaled @ scaled.T + penalty, slope)
        standard = fitted[: len(knees)]
        weights = standard / spreads
        if_missing = weights * means
        if_missing[marked] += fitted[len(knees) : -1]
        bias = float(fitted[-1] - weights @ means)
        return cls(
            knees, weights.astype(np.float32), if_missing.astype(np.float32), bias, abs(standard)
        )

    def predict(self, features: FloatArray) -> FloatArray:
        """Return the log-odds for features laid out a row each."""
        return _predict(features, self.knees, self.weights, self.if_missing, self.bias)


@kernel
def _log(value: float, knee: float) -> float:
    """A float's bits are its log2, exact at powers of two and straight between: no call needed."""
    one = np.float32(1)
    bits = np.float32(one + abs(value) / knee).view(np.int32) - one.view(np.int32)
    return np.copysign(np.float32(np.int32(bits)) * np.float32(2.0**-23), value)  # type: ignore[no-any-return]


@kernel
def _logs(features: FloatArray, knees: FloatArray) -> FloatArray:
    logs = np.zeros(features.shape, np.float32)
    for row in range(len(knees)):
        for column, value in enumerate(features[row]):
            if not np.isnan(value):
                logs[row, column] = _log(value, knees[row])
    return logs


@kernel
def _predict(
    features: FloatArray,
    knees: FloatArray,
    weights: FloatArray,
    if_missing: FloatArray,
    bias: float,
) -> FloatArray:
    scores = np.full(features.shape[1], bias)
    for row in range(len(knees)):
        knee, weight, otherwise = knees[row], weights[row], if_missing[row]
        for column in range(len(scores)):
            value = features[row, column]
            term = weight * _log(value, knee)
            scores[column] += otherwise if np.isnan(value) else term
    return scores
