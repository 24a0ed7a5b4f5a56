"""Logistic regression on the logarithms of the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.arrays import BoolArray, FloatArray, kernel
from buyagain.ranking.training import Examples

MOST_ROWS = 100_000
RIDGE = 30.0
MOST_STEPS = 25
SMALL_GAIN = 1e-3
# A feature is put on a log scale from this share of its mean upwards.
KNEE = 0.1


@dataclass
class Linear:
    """score = Σ weight × sign(x) × log2(1 + |x| / knee); a missing x has its own term"""

    knees: FloatArray
    weights: FloatArray
    if_missing: FloatArray
    bias: float
    importances: FloatArray  # the size of each weight, on standardised features

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        """Learn from a bounded number of the rows, allowing for how they were sampled."""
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
        with threadpool_limits(1, "blas"):  # the same sums however many cores there are
            fitted = _likeliest(design, bought, offsets)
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


def _likeliest(design: FloatArray, bought: BoolArray, offsets: FloatArray) -> FloatArray:
    """Newton's method with a ridge on all weights but the last. Each step must lower the loss."""
    ridge = np.append(np.full(len(design) - 1, RIDGE), 1e-3)

    def judged(weights: FloatArray) -> tuple[float, FloatArray]:
        odds = weights.astype(np.float32) @ design + offsets
        return (np.logaddexp(0, odds) - bought * odds).sum() + ridge @ weights**2 / 2, odds

    weights: FloatArray = np.zeros(len(design))
    weights[-1] = np.log((bought.sum() + 1) / ((~bought).sum() + 1)) - offsets.mean()
    loss, odds = judged(weights)
    for _ in range(MOST_STEPS):
        chance = (1 + np.tanh(odds / 2)) / 2
        scaled = design * np.sqrt(chance * (1 - chance) + 1e-4, dtype=np.float32)
        slope = design @ (bought - chance).astype(np.float32) - ridge * weights
        step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), slope)
        if slope @ step <= SMALL_GAIN * loss:
            break
        while (tried := judged(weights + step))[0] > loss:
            step /= 2
        weights, (loss, odds) = weights + step, tried
    return weights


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
