"""Features as a linear model or a network wants them: on a log scale, standardised, no gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray, sample_rows
from buyagain.numeric.kernels import kernel
from buyagain.stored import stored

# A feature is on a log scale from this share of its mean upwards.
KNEE = 0.1
# In standard deviations, so that a customer unlike any seen cannot carry a score away.
CLIP_LIMIT = 5.0
MAX_ROWS = 30_000
ROWS_PER_BATCH = 2_000
STEP = np.float32(1 / 25)  # so that CLIP_LIMIT fits in a byte


@stored(
    "feature_scaler",
    knees="knees",
    means="means",
    spreads="spreads",
    marked="missing_indicators",
    clip_limit="clip_limit",
)
@dataclass
class FeatureScaler:
    """x becomes sign(x) × log2(1 + |x| / knee), standardised. A missing x becomes 0 and a mark."""

    knees: FloatArray
    means: FloatArray
    spreads: FloatArray
    marked: IntArray  # one of each group of features that go missing together
    clip_limit: float = CLIP_LIMIT

    @classmethod
    def fit(cls, features: FloatArray) -> Self:
        features = features.take(sample_rows(features.shape[1], MAX_ROWS), 1)
        missing = np.isnan(features)
        given = np.maximum((~missing).sum(axis=1, dtype=np.float32), 1)
        knees = KNEE * np.nansum(abs(features), axis=1) / given + 1e-12
        sometimes = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
        patterns = {np.packbits(missing[row]).tobytes(): row for row in sometimes}
        marked = np.array(list(patterns.values()), np.int64)
        logs = _standardised(features, knees, 0 * knees, 0 * knees + 1, marked[:0], np.inf)[:-1]
        means = logs.sum(axis=1) / given
        spreads = np.sqrt(((logs - means[:, None]) ** 2).sum(axis=1, where=~missing) / given)
        # Nothing can be learned about a feature that never varied, so later values must not count.
        spreads[spreads < 1e-3] = np.inf
        return cls(knees, means, spreads, marked)

    def __call__(self, features: FloatArray) -> FloatArray:
        """Return a float32 row for each feature, each mark, and last a row of ones."""
        return _standardised(
            features, self.knees, self.means, self.spreads, self.marked, self.clip_limit
        )

    def by_candidate(self, features: FloatArray) -> IntArray:
        """Return the same to train on: a row for each candidate, in bytes that count STEPs."""
        out = np.empty((features.shape[1], len(self.knees) + len(self.marked) + 1), np.int8)
        for first in range(0, len(out), ROWS_PER_BATCH):
            steps = self(features[:, first : first + ROWS_PER_BATCH].copy()) / STEP
            out[first : first + ROWS_PER_BATCH] = np.rint(steps).astype(np.int8).T
        return out


@kernel
def _standardised(
    features: FloatArray,
    knees: FloatArray,
    means: FloatArray,
    spreads: FloatArray,
    marked: IntArray,
    clip_limit: float,
) -> FloatArray:
    count, columns = features.shape
    out = np.empty((count + len(marked) + 1, columns), np.float32)
    one, zero, limit = np.float32(1), np.float32(0), np.float32(clip_limit)
    for row in range(count):
        stretch, mean, scale = one / knees[row], means[row], one / spreads[row]
        for column in range(columns):
            value = features[row, column]
            # A float's bits are its log2: exact at powers of two and straight in between.
            bits = np.float32(one + abs(value) * stretch).view(np.int32) - one.view(np.int32)
            log = np.copysign(np.float32(np.int32(bits)) * np.float32(2.0**-23), value)
            standard = min(max((log - mean) * scale, -limit), limit)
            out[row, column] = zero if np.isnan(value) else standard
    for mark, row in enumerate(marked):
        for column in range(columns):
            out[count + mark, column] = np.isnan(features[row, column])
    for column in range(columns):
        out[-1, column] = one
    return out


@kernel
def weighted_sums(weights: FloatArray, inputs: FloatArray) -> FloatArray:
    """Return weights @ inputs. Unlike BLAS, it rounds a column alike whatever stands beside it."""
    count, columns = inputs.shape
    out = np.zeros((len(weights), columns), np.float32)
    for unit in range(len(weights)):
        for row in range(0, count - 3, 4):  # four at a time, to store less often
            a, b = weights[unit, row], weights[unit, row + 1]
            c, d = weights[unit, row + 2], weights[unit, row + 3]
            for n in range(columns):
                first = a * inputs[row, n] + b * inputs[row + 1, n]
                out[unit, n] += first + (c * inputs[row + 2, n] + d * inputs[row + 3, n])
        for row in range(count - count % 4, count):
            for n in range(columns):
                out[unit, n] += weights[unit, row] * inputs[row, n]
    return out
