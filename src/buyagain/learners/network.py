"""A small neural network: one hidden layer beside a linear term."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from buyagain.learners.examples import Examples
from buyagain.learners.scaling import ROWS_PER_BATCH, STEP, weighted_sums
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, span, starts_of
from buyagain.numeric.kernels import compiled_kernel, kernel
from buyagain.numeric.parallel import one_blas_thread
from buyagain.stored import stored

UNITS = 39
LISTS_PER_STEP = 64
# Passes over the examples; with few of them, more would only learn them by heart.
PASSES = 10
MIN_STEPS = 50
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.3


class _TrainingSet(NamedTuple):
    """List l owns rows starts[l]:starts[l + 1], and its loss counts weights[l]."""

    starts: IntArray
    inputs: IntArray
    offsets: FloatArray
    bought: BoolArray
    weights: FloatArray


@stored("network", weights="weights", outputs="outputs")
@dataclass
class Network:
    """log-odds = w₀ · x + Σ vⱼ max(0, wⱼ · x)"""

    weights: FloatArray  # float32: a row for the linear term, then one for each unit
    outputs: FloatArray  # float32: one row, which weighs them

    @classmethod
    def fit(cls, by_candidate: IntArray, examples: Examples, max_steps: int, seed: int = 0) -> Self:
        """Minimise the log-loss with AdamW. A large basket's rows each count for less."""
        random = np.random.default_rng(seed)
        lists, base = len(examples.sizes), examples.base_log_odds
        count = by_candidate.shape[1]
        weights = random.standard_normal((1 + UNITS, count), np.float32) / count**0.5
        outputs = random.standard_normal((1, 1 + UNITS), np.float32) * 0.1 / UNITS**0.5
        weights[0], outputs[0, 0] = 0, 1
        steps = min(max(PASSES * lists // LISTS_PER_STEP, MIN_STEPS), max_steps)
        passes = [random.permutation(lists) for _ in range(steps * LISTS_PER_STEP // lists + 1)]
        minibatches = np.concatenate(passes)[: steps * LISTS_PER_STEP].reshape(steps, -1)
        rows = _TrainingSet(
            starts_of(examples.sizes),
            by_candidate,
            examples.offsets + base,
            examples.bought,
            examples.wanted**-0.25 / LISTS_PER_STEP,
        )
        with one_blas_thread():
            _train(weights, outputs, minibatches, rows)
        weights[0, -1] += base
        return cls(weights, outputs)

    def predict(self, inputs: FloatArray) -> FloatArray:
        return self._output(weighted_sums(self.weights, inputs))

    def fitted_values(self, by_candidate: IntArray) -> FloatArray:
        """As `predict` for training rows, several times as fast but not to the last digit."""
        weights = self.weights * STEP
        parts = np.array_split(by_candidate, len(by_candidate) // ROWS_PER_BATCH + 1)
        with one_blas_thread():
            return np.concatenate([self._output(weights @ x.astype(np.float32).T) for x in parts])

    def _output(self, hidden: FloatArray) -> FloatArray:
        np.maximum(hidden[1:], 0, out=hidden[1:])
        return np.asarray(weighted_sums(self.outputs, hidden)[0])


@compiled_kernel
def _train(
    weights: FloatArray, outputs: FloatArray, minibatches: IntArray, rows: _TrainingSet
) -> None:
    """Take a step for each row of `minibatches`, on the lists that it names."""
    starts, inputs, offsets, bought, shares = rows
    count, zero = inputs.shape[1], np.float32(0)
    weight_moments, output_moments = np.zeros((2, weights.size)), np.zeros((2, UNITS))
    for step in range(len(minibatches)):
        size = 0
        for chosen in minibatches[step]:
            size += starts[chosen + 1] - starts[chosen]
        x, place = np.empty((size, count), np.float32), 0
        for chosen in minibatches[step]:
            for row in span(starts, chosen):
                for column in range(count):
                    x[place, column] = inputs[row, column] * STEP
                place += 1
        hidden = np.dot(weights, x.T)
        for unit in range(1, len(hidden)):
            for place in range(size):
                hidden[unit, place] = max(hidden[unit, place], zero)
        errors, place = np.dot(outputs, hidden), 0
        for chosen in minibatches[step]:
            first, end = starts[chosen], starts[chosen + 1]
            own = errors[0, place : place + end - first]
            _to_errors(own, offsets[first:end], bought[first:end], shares[chosen])
            place += end - first
        output_slopes = np.dot(errors, hidden.T)
        for unit in range(len(hidden)):
            for place in range(size):
                passes = (hidden[unit, place] > 0) | (unit == 0)
                hidden[unit, place] = outputs[0, unit] * errors[0, place] if passes else zero
        rate = LEARNING_RATE * min((step + 1) / 20, 1) * (1 - (step + 1) / len(minibatches))
        _descend(weights.ravel(), np.dot(hidden, x).ravel(), weight_moments, rate, step)
        _descend(outputs[0, 1:], output_slopes[0, 1:], output_moments, rate, step)


@kernel
def _to_errors(scores: FloatArray, offsets: FloatArray, bought: BoolArray, share: float) -> None:
    """Turn one list's scores into the slope of its loss.

    The list first gets an intercept of its own, under a standard normal prior.
    Else the network would spend itself on how much a customer buys, which orders nothing.
    """
    hits, shift = 0, 0.0
    for row in range(len(scores)):
        scores[row] = math.exp(min(-scores[row] - offsets[row], 30.0))  # the odds against
        hits += bought[row]
    for _ in range(3):  # of Newton's steps
        slope, curvature, scale = hits - shift, 1.0, math.exp(-shift)
        for row in range(len(scores)):
            chance = 1 / (1 + scale * scores[row])
            slope, curvature = slope - chance, curvature + chance * (1 - chance)
        shift += min(max(slope / curvature, -1.5), 1.5)
    scale = math.exp(-shift)
    for row in range(len(scores)):
        scores[row] = (1 / (1 + scale * scores[row]) - bought[row]) * share


@kernel
def _descend(
    values: FloatArray, slopes: FloatArray, moments: FloatArray, rate: float, step: int
) -> None:
    """A step of AdamW (Loshchilov and Hutter, 2019), in place."""
    unbias = 1 / (1 - 0.99 ** (step + 1.0))
    for n in range(len(values)):
        moments[0, n] += 0.1 * (slopes[n] - moments[0, n])
        moments[1, n] += 0.01 * (slopes[n] * slopes[n] - moments[1, n])
        size = math.sqrt(moments[1, n] * unbias) + 1e-8
        values[n] -= rate * (moments[0, n] / size + WEIGHT_DECAY * values[n])
