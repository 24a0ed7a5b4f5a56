"""How many purchases a window holds. The curve gives the first, and the buyer's pace the rest."""

import numpy as np

from buyagain.arrays import FloatArray
from buyagain.timing import Curves
from buyagain.timing.cycles import student_cdf
from buyagain.timing.habits import RETURNS_SHRINKAGE, H

# Swanson's rule: with these weights, the median and the ends of the 80% range stand for a curve.
QUANTILE_WEIGHTS = np.array([0.4, 0.3, 0.3])
# What the curve's usual gap is worth, in the customer's own gaps.
PACE_SHRINKAGE = 2.0


def expected_purchases(curves: Curves, habits: FloatArray, days: int) -> FloatArray:
    """Return each wait's purchases within `days`. `habits` has a row for each purchase."""
    *firsts, chance = curves.dates(days)
    later = purchases_after(habits[curves.latest], days - 1 - np.array(firsts))
    return np.asarray(chance * (1 + (QUANTILE_WEIGHTS[:, None] * later).sum(axis=0)))


def purchases_after(habits: FloatArray, days: FloatArray | int) -> FloatArray:
    """Return the purchases in so many days after a customer's next one."""
    habit = habits.T.astype(np.float64)
    spread, purchases = habit[H.spread], habit[H.purchases]
    # The squared coefficient of variation: 0 for clockwork, and 1 for purchases at random.
    scatter = np.minimum(np.expm1(spread**2), 1)
    usual = (habit[H.usual_gap] - habit[H.left_over]) * np.sqrt(1 + scatter)
    gap = (habit[H.days_held] + PACE_SHRINKAGE * usual) / (purchases - 1 + PACE_SHRINKAGE)
    cycles = np.maximum(days / gap, 1e-9)
    regular = student_cdf(np.log(cycles) / spread) + np.maximum(cycles - 1.5, 0)
    turns = scatter * cycles + (1 - scatter) * regular
    leaves = (1 - habit[H.later_return]) / (1 + purchases / RETURNS_SHRINKAGE)
    return np.asarray((1 - leaves) * (1 - (1 - leaves) ** turns) / leaves)
