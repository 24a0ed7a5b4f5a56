"""Logistic regression."""

import numpy as np

from buyagain.arrays import FloatArray, some_rows
from buyagain.ranking.training import Examples

MOST_ROWS = 60_000
RIDGE = 30.0
MOST_STEPS = 25
SMALL_GAIN = 1e-3


def fit_linear(by_candidate: FloatArray, examples: Examples) -> FloatArray:
    """Return one row of weights for the log-odds, by Newton's method with a ridge penalty."""
    from threadpoolctl import threadpool_limits

    rows = some_rows(len(examples.bought), MOST_ROWS)
    inputs, bought, offsets = (
        by_candidate[rows].astype(np.float32).T,
        examples.bought[rows],
        examples.offsets[rows],
    )
    ridge = np.append(np.full(len(inputs) - 1, RIDGE), 1e-3)

    def judged(weights: FloatArray) -> tuple[float, FloatArray]:
        odds = weights.astype(np.float32) @ inputs + offsets
        return (np.logaddexp(0, odds) - bought * odds).sum() + ridge @ weights**2 / 2, odds

    weights: FloatArray = np.append(np.zeros(len(inputs) - 1), examples.usual_odds)
    with threadpool_limits(1, "blas"):  # the same sums however many cores there are
        loss, odds = judged(weights)
        for _ in range(MOST_STEPS):
            chance = (1 + np.tanh(odds / 2)) / 2
            scaled = inputs * np.sqrt(chance * (1 - chance) + 1e-4, dtype=np.float32)
            slope = inputs @ (bought - chance).astype(np.float32) - ridge * weights
            step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), slope)
            if slope @ step <= SMALL_GAIN * loss:
                break
            # A full step overshoots where a few rows hold nearly all the hits.
            while (tried := judged(weights + step))[0] > loss:
                step /= 2
            weights, (loss, odds) = weights + step, tried
    return weights[None].astype(np.float32)
