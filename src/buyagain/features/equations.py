"""The scores of Bhagat et al., "Buy It Again" (KDD 2018), for one customer and product.

k is the number of purchase days, t the days since the last, and span the days from first to last.
The paper's models and the ranker's features both call these.
"""

import math

from buyagain.numeric.kernels import kernel


@kernel
def log_normal_density(t: float, mu: float, sigma: float) -> float:
    """Equation 6."""
    if t <= 0:
        return 0.0
    return math.exp(-0.5 * ((math.log(t) - mu) / sigma) ** 2) / (math.sqrt(math.tau) * t * sigma)


@kernel
def pg_rate(k: float, span: float, t: float, alpha: float, beta: float) -> float:
    """Equation 7."""
    return (k + alpha) / (span + t + beta)


@kernel
def mpg_rate(k: float, span: float, t: float, alpha: float, beta: float, interval: float) -> float:
    """Equation 9. `interval` is the product's, and stands in for that of a one-time buyer."""
    mean = span / max(k - 1, 1) + (k == 1) * interval
    due_again = 2 * abs(mean - t)
    return pg_rate(k, span, due_again if t < 2 * mean else t, alpha, beta)
