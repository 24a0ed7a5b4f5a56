"""A small neural network: one hidden layer beside a linear term."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.arrays import FloatArray, rows_of, starts_of
from buyagain.parallel import one_blas_thread
from buyagain.ranking.inputs import weighted_sums
from buyagain.ranking.training import Examples

UNITS = 40
LISTS_A_STEP = 64
# Passes over the examples; with few of them, more would only learn them by heart.
PASSES = 12
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.3


@dataclass
class Network:
    """log-odds = w₀ · x + Σ vⱼ max(0, wⱼ · x)"""

    weights: FloatArray  # float32: a row for the linear term, then one for each unit
    outputs: FloatArray  # float32: one row, which weighs them

    @classmethod
    def fit(cls, by_candidate: FloatArray, examples: Examples) -> Self:
        """Minimise the log-loss with AdamW. A large basket's rows each count for less."""

        random, starts = np.random.default_rng(0), starts_of(examples.sizes)
        count, base = by_candidate.shape[1], examples.usual_odds
        offsets = (examples.offsets + base).astype(np.float32)
        shares = (examples.wanted**-0.25 / LISTS_A_STEP).astype(np.float32).repeat(examples.sizes)
        weights = random.standard_normal((1 + UNITS, count), np.float32) / count**0.5
        outputs = random.standard_normal(1 + UNITS, np.float32) * 0.1 / UNITS**0.5
        weights[0], outputs[0] = 0, 1
        steps = max(PASSES * len(examples.sizes) // LISTS_A_STEP, 50)
        optimisers = _AdamW(weights), _AdamW(outputs[1:])
        with one_blas_thread():
            for step in range(1, steps + 1):
                rows = rows_of(starts, random.integers(0, len(examples.sizes), LISTS_A_STEP))[1]
                x = by_candidate.take(rows, 0).astype(np.float32)
                hidden = weights @ x.T
                np.maximum(hidden[1:], 0, out=hidden[1:])
                chance = (1 + np.tanh((outputs @ hidden + offsets[rows]) / 2)) / 2
                error = (chance - examples.bought[rows]) * shares[rows]
                back = np.outer(outputs, error)
                back[1:] *= hidden[1:] > 0
                rate = LEARNING_RATE * min(step / 20, 1) * (1 - step / steps)
                for optimiser, slope in zip(
                    optimisers, (back @ x, hidden[1:] @ error), strict=True
                ):
                    optimiser.descend(slope, rate, step)
        weights[0, -1] += base
        return cls(weights, outputs[None])

    def predict(self, inputs: FloatArray) -> FloatArray:
        hidden = weighted_sums(self.weights, inputs)
        np.maximum(hidden[1:], 0, out=hidden[1:])
        return np.asarray(weighted_sums(self.outputs, hidden)[0])


class _AdamW:
    """Loshchilov and Hutter (2019), changing `values` in place."""

    def __init__(self, values: FloatArray) -> None:
        self.values, self.mean, self.square = values, 0 * values, 0 * values

    def descend(self, slope: FloatArray, rate: float, step: int) -> None:
        self.mean += 0.1 * (slope - self.mean)
        self.square += 0.01 * (slope * slope - self.square)
        size = np.sqrt(self.square / (1 - 0.99**step)) + 1e-8
        self.values -= rate * (self.mean / size + WEIGHT_DECAY * self.values)
