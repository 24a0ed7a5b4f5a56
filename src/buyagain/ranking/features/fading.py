"""How much each of a customer's baskets counts, under several ways of forgetting."""

import numpy as np

from buyagain.arrays import FloatArray, IntArray, kernel

FADING_DAYS = (14.0, 60.0, 200.0)
FADING_VISITS = (0.7, 0.93)
SCALES = len(FADING_DAYS) + len(FADING_VISITS)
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
                if scale < len(FADING_DAYS):
                    weight = np.exp((days[basket] - days[end - 1]) / FADING_DAYS[scale])
                elif basket < end - 1:
                    weight *= FADING_VISITS[scale - len(FADING_DAYS)]
                shares[basket, scale] = weight
                total += weight
            for basket in range(first, end):
                shares[basket, scale] /= total
    return shares
