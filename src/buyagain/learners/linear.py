"""Logistic regression."""

import numpy as np

from buyagain.learners.examples import Examples
from buyagain.learners.scaling import STEP
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, sample_rows
from buyagain.numeric.parallel import one_blas_thread

MAX_ROWS = 40_000
RIDGE = 30.0
MAX_STEPS = 25


def fit_linear(by_candidate: IntArray, examples: Examples) -> FloatArray:
    """Return one row of weights for the log-odds. The last input is the constant."""
    rows = sample_rows(len(examples.bought), MAX_ROWS)
    design = (by_candidate.take(rows, 0) * STEP).T
    ridge = np.append(np.full(len(design) - 1, RIDGE), 1e-3)
    start = np.append(np.zeros(len(design) - 1), examples.base_log_odds)
    weights = fit_logistic(
        design, examples.bought[rows], examples.offsets[rows], ridge, start, 1e-3
    )
    return weights[None].astype(np.float32)


def fit_logistic(
    design: FloatArray,
    hits: BoolArray,
    offsets: FloatArray,
    ridge: FloatArray,
    weights: FloatArray,
    small_gain: float,
) -> FloatArray:
    """Improve `weights` by Newton's method, until a step would gain under `small_gain` of the loss.

    The log-odds are weights @ design + offsets, and each weight has its own ridge penalty.
    """

    def judged(weights: FloatArray) -> tuple[float, FloatArray]:
        odds = weights.astype(design.dtype) @ design + offsets
        return (np.logaddexp(0, odds) - hits * odds).sum() + ridge @ weights**2 / 2, odds

    with one_blas_thread():
        loss, odds = judged(weights)
        for _ in range(MAX_STEPS):
            chance = (1 + np.tanh(odds / 2)) / 2
            scaled = design * np.sqrt(chance * (1 - chance) + 1e-4, dtype=design.dtype)
            slope = design @ (hits - chance).astype(design.dtype) - ridge * weights
            step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), slope)
            if slope @ step <= small_gain * loss:
                break
            # A full step overshoots where a few rows hold nearly all the hits.
            while (tried := judged(weights + step))[0] > loss:
                step /= 2
            weights, (loss, odds) = weights + step, tried
    return weights
