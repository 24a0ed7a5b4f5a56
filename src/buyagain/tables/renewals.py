"""How many purchases a window holds: the curve gives the first, and the buyer's pace the rest.

    purchases = chance of a first × (1 + Σ over later turns of the chance of having stayed)

The constants were chosen on the validation periods of `benchmarks.spend` and on simulated shops.
"""

import math
from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.timing import Curves
from buyagain.timing.cycles import student_cdf
from buyagain.timing.habits import Habit

# Swanson's rule: with these weights, the median and the ends of the 80% range stand for a curve.
QUANTILE_WEIGHTS = np.array([[0.4], [0.3], [0.3]])
# Past gaps count by their age, on the scales of two decayed counts: the habit, its days, a weight.
MEMORIES = ((Habit.count_60_days, 60, 1.1), (Habit.count_200_days, 200, 0.45))
# What the open wait and a prior gap are worth, in the buyer's own gaps.
OPEN_WAIT_WEIGHT, PRIOR_WEIGHT = 0.4, 0.8
MEAN_OVER_MEDIAN = 1 / math.log(2)  # of those two, among buyers who keep to no rhythm
# The chance of leaving after a purchase is other repeat buyers', halved after so many purchases,
# plus a share of the chance that the next one never comes.
LOYAL_AFTER, DOUBT = 6.0, 0.15
# Whoever comes back after so many of their usual gaps is only half expected to carry on.
BREAK_GAPS = 15.0


class Renewals(NamedTuple):
    """One entry a wait, for the purchases within a window."""

    chance: FloatArray  # of any
    if_any: FloatArray  # their expected number, given one
    if_today: FloatArray  # the same, given one on the first day

    @property
    def expected(self) -> FloatArray:
        return self.chance * self.if_any


def renewals_of(curves: Curves, habits: FloatArray, days: int) -> Renewals:
    """Count the purchases within `days`. `habits` has a row for each purchase so far."""
    dates, own = curves.dates(days), habits[curves.latest].T
    leaves = (1 - own[Habit.later_return]) / (1 + own[Habit.purchases] / LOYAL_AFTER)
    stays = (1 - leaves) * (1 - DOUBT * (1 - dates.chance))
    firsts = np.array([dates.median, dates.early, dates.late, np.zeros_like(dates.median)])
    cycles = (days - 1 - firsts) * _pace(own, curves.ages, dates.median)
    later = stays * (1 - stays ** _turns(cycles, own[Habit.spread])) / (1 - stays)
    counts = 1 + later / (1 + (curves.ages / (BREAK_GAPS * curves.usual_gaps)) ** 4)
    return Renewals(dates.chance, (QUANTILE_WEIGHTS * counts[:-1]).sum(axis=0), counts[-1])


def _pace(habits: FloatArray, ages: FloatArray, waits: IntArray) -> FloatArray:
    """Return purchases a day, for buyers whose next one comes after `waits` more days."""
    gaps = np.full(len(ages), PRIOR_WEIGHT + OPEN_WAIT_WEIGHT)
    # Only half way to other buyers' gap, or it would hold back the few who buy very often.
    days = (
        PRIOR_WEIGHT * np.sqrt(habits[Habit.product_gap] * habits[Habit.usual_gap])
        + OPEN_WAIT_WEIGHT * waits
    )
    days *= 1 + (MEAN_OVER_MEDIAN - 1) * randomness(habits[Habit.spread])
    for count, scale, weight in MEMORIES:
        fresh, first = np.exp(-ages / scale), np.exp(-habits[Habit.days_held] / scale)
        # A gap counts by the mean weight of its two ends, which leaves a steady pace as it is.
        gaps += weight * fresh * (habits[count] - (1 + first) / 2)
        days += weight * scale * (fresh * (1 - first) + OPEN_WAIT_WEIGHT * (1 - fresh))
    return np.asarray(gaps / days)


def randomness(spread: FloatArray) -> FloatArray:
    """Return the gaps' squared coefficient of variation: 0 for clockwork, 1 for pure chance."""
    return np.asarray(np.minimum(np.expm1(spread**2), 1))


def _turns(cycles: FloatArray, spread: FloatArray) -> FloatArray:
    """Return the purchases in so many mean gaps after one, for a buyer who never leaves."""
    scatter = randomness(spread)
    # In the long run a renewal process falls (1 − scatter) / 2 short of `cycles`, and so does this.
    first = student_cdf(np.log(cycles + 1e-9) / spread)
    regular = first + np.maximum(cycles - 1 - 0.5 / (1 + scatter), 0)
    return np.asarray(scatter**2 * cycles + (1 - scatter**2) * regular)
