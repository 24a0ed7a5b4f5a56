"""How much each of a customer's baskets counts, under several rates of decay."""

import math

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel

DECAY_DAYS = (14.0, 60.0, 200.0)
DECAY_VISITS = (0.7, 0.93)
SCALES = len(DECAY_DAYS) + len(DECAY_VISITS)
STEADY = SCALES - 1  # the scale that best tells a habit


@kernel
def basket_shares(starts: IntArray, days: IntArray) -> FloatArray:
    """Return a row of SCALES weights for each basket. A customer's add up to 1 on each scale."""
    shares = np.empty((len(days), SCALES), np.float32)
    for customer in range(len(starts) - 1):
        first, end = starts[customer], starts[customer + 1]
        for scale in range(SCALES):
            weight, total = 1.0, 0.0
            for basket in range(end - 1, first - 1, -1):
                if scale < len(DECAY_DAYS):
                    weight = math.exp((days[basket] - days[end - 1]) / DECAY_DAYS[scale])
                elif basket < end - 1:
                    weight *= DECAY_VISITS[scale - len(DECAY_DAYS)]
                shares[basket, scale] = weight
                total += weight
            for basket in range(first, end):
                shares[basket, scale] /= np.float64(total)
    return shares
