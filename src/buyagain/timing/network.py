"""A small neural network that weighs a wait's shapes, and its training."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from buyagain.learners.scaling import FeatureScaler, weighted_sums
from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.parallel import one_blas_thread
from buyagain.stored import stored

UNITS = 32
PASSES, MIN_STEPS, BATCH = 7, 150, 512
LEARNING_RATE = 0.006
# Intercepts have further to go, even where examples are few.
INTERCEPT_SPEED = 10.0
# 1 / variance of the normal priors, which leave a shop of few orders to the smooth prior. What a
# feature does to all shapes alike is easier to learn than what it does to each.
SHAPE_PRIOR, SHARED_PRIOR, INTERCEPT_PRIOR = 25.0, 40.0, 0.2
DRIFT_PRIOR = 30.0
MAX_LOG_WEIGHT, MAX_SLOPE = 10.0, 20.0


class Examples(NamedTuple):
    """One entry a wait. Its loss is Σ weight × exposure − ln(1 − e^(−Σ weight × at_reorder))."""

    features: FloatArray  # a row for each feature
    exposures: FloatArray  # by wait and shape, over the days without a reorder
    at_reorder: FloatArray  # likewise on the reorder's day; 0 for a wait that is still open
    sample_weights: FloatArray
    # Grows with how long before the fit it was seen. The level may drift along it, and the
    # network gets the level at 0, which is today's.
    staleness: FloatArray
    # The independent reorders that they amount to: those of one order come or fail together.
    evidence: float


@stored("shape_network", scaler="scaler", hidden="hidden", outputs="outputs")
@dataclass
class ShapeNetwork:
    """ln weights = outputs @ [max(0, hidden @ x), x], for scaled features x that end in a 1."""

    scaler: FeatureScaler
    hidden: FloatArray
    outputs: FloatArray

    def weights(self, features: FloatArray) -> FloatArray:
        """Return a row for each shape."""
        inputs = self.scaler(features)
        units = np.maximum(weighted_sums(self.hidden, inputs), 0)
        logs = weighted_sums(self.outputs, np.concatenate([units, inputs]))
        return np.asarray(np.exp(np.minimum(logs, MAX_LOG_WEIGHT)))

    @classmethod
    def fit(cls, examples: Examples, initial: FloatArray) -> Self:
        """Maximise the posterior with Adam, from the `initial` ln weight of each shape."""
        scaler, random = FeatureScaler.fit(examples.features), np.random.default_rng(0)
        inputs = np.ascontiguousarray(scaler(examples.features).T)
        (count, width), scale = inputs.shape, np.exp(initial, dtype=np.float32)
        exposures, at_reorder = examples.exposures * scale, examples.at_reorder * scale
        batch, steps = min(BATCH, count), max(PASSES * count // BATCH, MIN_STEPS)
        passes = [random.permutation(count) for _ in range(steps * batch // count + 1)]
        # The loss is the mean over reorders, so the priors are divided by their number too.
        reorders = examples.sample_weights[at_reorder.any(axis=1)].sum() + 1
        shares = (examples.sample_weights * count / batch / reorders).astype(np.float32)[:, None]
        priors = np.full((2, UNITS + width, 1), [[[SHAPE_PRIOR]], [[SHARED_PRIOR]]], np.float32)
        priors[:, -1] = INTERCEPT_PRIOR
        priors /= examples.evidence

        speeds = np.ones_like(priors[0])
        speeds[-1] = INTERCEPT_SPEED

        hidden = _Adam(
            random.standard_normal((width, UNITS), np.float32) / width**0.5, priors[1, 0]
        )
        by_shape = _Adam(np.zeros((UNITS + width, len(initial)), np.float32), priors[0])
        shared = _Adam(np.zeros((UNITS + width, 1), np.float32), priors[1])
        drift = _Adam(np.zeros(1, np.float32), DRIFT_PRIOR / examples.evidence)
        with one_blas_thread():
            for step, rows in enumerate(np.concatenate(passes)[: steps * batch].reshape(steps, -1)):
                x, outputs = inputs[rows], by_shape.values + shared.values
                units = np.maximum(x @ hidden.values, 0)
                both = np.concatenate([units, x], axis=1)
                staleness = examples.staleness[rows, None]
                logs = both @ outputs + staleness * drift.values
                weights = np.exp(np.minimum(logs, MAX_LOG_WEIGHT))
                hazards = weights * at_reorder[rows]
                odds = np.expm1(hazards.sum(axis=1, keepdims=True).clip(1e-12, 30))
                slopes = np.minimum(weights * exposures[rows] - hazards / odds, MAX_SLOPE)
                slopes *= shares[rows]
                rate = LEARNING_RATE * min((step + 1) / 20, 1) * (1 - step / steps)
                hidden.step(x.T @ ((slopes @ outputs[:UNITS].T) * (units > 0)), rate)
                drift.step(slopes.sum(axis=1) @ staleness, rate * INTERCEPT_SPEED)
                by_shape.step(gradient := both.T @ slopes, rate * speeds)
                shared.step(gradient.sum(axis=1, keepdims=True), rate * speeds)
        outputs = by_shape.values + shared.values
        outputs[-1] += initial
        return cls(scaler, hidden.values.T.copy(), outputs.T.copy())


class _Adam:
    """Values under a ridge penalty, with Adam's running moments (Kingma and Ba, 2015)."""

    def __init__(self, values: FloatArray, penalty: FloatArray | float) -> None:
        self.values, self.penalty, self.steps = values, penalty, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: FloatArray, rate: FloatArray | float) -> None:
        gradient, self.steps = gradient + self.penalty * self.values, self.steps + 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient * gradient - self.square)
        self.values -= rate * self.mean / (np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-8)
