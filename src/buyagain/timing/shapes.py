"""The daily shapes whose weighted sum is a wait's hazard."""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from buyagain.days import WEEK
from buyagain.features.family import row_numbers
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel
from buyagain.timing.habits import MONTH
from buyagain.timing.peaks import AGES, GAPS

# Each shape, and ln of its weight before anything has been learned.
SHAPES = {
    "prior_now": -0.1,  # the smooth prior, in the parts between DAYS_AHEAD
    "prior_week": -0.1,
    "prior_month": -0.1,
    "prior_quarter": -0.1,
    "prior_year": -0.1,
    "early": -3.0,  # its earlier and its later half, to shift it
    "late": -3.0,
    "broad": -3.0,  # a much wider prior
    "tail": 0.0,  # those who come back after a long break
    "sale": -0.7,  # the two priors, on days whose factor is above SALE_ABOVE
    "broad_sale": -1.0,
    "own_weekday": -3.0,  # the days on which the customer tends to order
    "own_monthday": -3.0,
    "same_monthday": -3.5,  # as the last purchase, in any month
    "shop_fortnight": -1.5,  # the shop's hazard by age, in the parts between PEAK_AGES
    "shop_month": -1.5,
    "shop_quarter": -1.5,
    "product_peaks": -2.0,
    "one_month": -1.5,  # the commonest schedule, which even a small shop can then learn
    "own_months": -4.0,  # the same day of the month, after the customer's usual months
    "last_gap": -4.0,
    "median_gap": -4.0,
}
# Row numbers. After the shapes come the day's factor, the whole prior, and each day's side of
# the prior's median, from −1 long before it to 1 long after.
Shape = row_numbers([*SHAPES, "day_factor", "prior", "side"])
SHAPE_COUNT, UNTRAINED = len(SHAPES), np.array(list(SHAPES.values()), np.float32)

# Column numbers of what the shapes need to know of one wait. The last two begin runs of 7 and of
# 31 weights with a mean of 1; the weekdays begin with the wait's day.
_NAMES = "day age stage product usual_gap spread returns last_gap median_gap weekdays monthdays"
Parameter: Any = namedtuple("Parameters", _NAMES)(*range(10), 9 + WEEK)  # type: ignore[call-arg]
PARAMETER_COUNT = Parameter.monthdays + 31

LONGEST, OLDEST = 730, 4000  # days ahead, and age
# Days are filled in whole blocks, which leaves the vector loops no remainder.
BLOCK = 32
BUFFER_DAYS = LONGEST + BLOCK
DAYS_AHEAD, PEAK_AGES = (0, 7, 21, 60, 180), (14, 30, 90)
# In float32, or the loops that use them would run at half the speed.
SALE_ABOVE, BROAD_SPREAD, BROAD_RETURNS = np.float32(1.5), np.float32(1), np.float32(0.8)
ZERO, TAIL, HALF, ONE = np.float32(0), np.float32(0.2), np.float32(0.5), np.float32(1)


def _hats(knots: tuple[int, ...], size: int) -> FloatArray:
    """Return functions that add up to 1, each of which peaks at one knot."""
    return np.array([np.interp(range(size), knots, one) for one in np.eye(len(knots))], np.float32)


AHEAD_PARTS, AGE_PARTS = _hats(DAYS_AHEAD, BUFFER_DAYS), _hats(PEAK_AGES, AGES)
_AGES = np.arange(OLDEST + BUFFER_DAYS, dtype=np.float32)
LOG_AGES, PER_AGE = np.log(_AGES.clip(1)), (_AGES > 0) / _AGES.clip(1)
WEEKDAYS = (np.arange(BUFFER_DAYS) % WEEK).astype(np.uint8)
# The day of the month, from 0, repeats every four years from 1901 to 2099.
FOUR_YEARS = 1461
_DAYS = np.arange(FOUR_YEARS + BUFFER_DAYS).astype("datetime64[D]")
MONTHDAYS = (_DAYS - _DAYS.astype("datetime64[M]")).astype(np.uint8)
NEAR_MONTHDAYS = 7.5 * (2 - abs(_AGES[:31] - _AGES[:31, None])).clip(0)


class Tables(NamedTuple):
    """What the shapes need to know of the shop."""

    shop_hazards: FloatArray
    after_gap: FloatArray
    product_peaks: FloatArray
    product_rows: IntArray
    first_day: int
    day_factors: FloatArray  # as from `Seasons.factors`, from the first day on


@kernel
def fill_shapes(out: FloatArray, wait: FloatArray, tables: Tables, days: int) -> int:
    """Write the float32 rows of Shape for at least so many days, and return for how many.

    Each loop is simple enough to be compiled to vector instructions, but for the calendar's.
    """
    days = (days + BLOCK - 1) // BLOCK * BLOCK
    day = int(wait[Parameter.day])
    age = min(int(wait[Parameter.age]), OLDEST)
    returns = wait[Parameter.returns]
    gap, spread, factors = wait[Parameter.usual_gap], wait[Parameter.spread], tables.day_factors
    _log_t_hazard(out, Shape.broad, age, days, gap, spread + BROAD_SPREAD, returns * BROAD_RETURNS)
    _log_t_hazard(out, Shape.prior, age, days, gap, spread, returns)
    for part in range(len(DAYS_AHEAD)):
        for t in range(days):
            out[Shape.prior_now + part, t] = out[Shape.prior, t] * AHEAD_PARTS[part, t]
    for t in range(days):
        tilted = out[Shape.prior, t] * (out[Shape.side, t] + out[Shape.side, t])
        out[Shape.early, t], out[Shape.late, t] = max(-tilted, ZERO), max(tilted, ZERO)
    for t in range(days):
        out[Shape.tail, t] = (
            TAIL * returns * PER_AGE[np.uintp(age + t)] * max(out[Shape.side, t], ZERO)
        )
    for t in range(days):
        ahead = np.uintp(day - tables.first_day + t)
        out[Shape.day_factor, t] = factors[0, ahead] * min(factors[1, ahead], SALE_ABOVE)
        out[Shape.sale, t] = max(factors[1, ahead] / SALE_ABOVE - ONE, ZERO)
    for t in range(days):
        out[Shape.broad_sale, t] = out[Shape.broad, t] * out[Shape.sale, t]
        out[Shape.sale, t] *= out[Shape.prior, t]

    today, bought = day % FOUR_YEARS, MONTHDAYS[(day - age) % FOUR_YEARS]
    for t in range(days):
        monthday = MONTHDAYS[np.uintp(today + t)]
        out[Shape.own_weekday, t] = wait[np.uintp(Parameter.weekdays + WEEKDAYS[t])]
        out[Shape.own_monthday, t] = wait[np.uintp(Parameter.monthdays + monthday)]
        out[Shape.same_monthday, t] = NEAR_MONTHDAYS[bought, monthday]
    for shape in range(Shape.own_weekday, Shape.same_monthday + 1):
        for t in range(days):
            out[shape, t] *= (out[Shape.prior, t] + out[Shape.broad, t]) * HALF

    for shape in range(Shape.shop_fortnight, SHAPE_COUNT):
        for t in range(days):
            out[shape, t] = 0
    stage, product = int(wait[Parameter.stage]), tables.product_rows[int(wait[Parameter.product])]
    weekday = (day - age) % WEEK
    last_gap = int(wait[Parameter.last_gap]) if wait[Parameter.last_gap] < GAPS else 0
    for part in range(len(PEAK_AGES)):
        for t in range(min(days, AGES - age)):
            hazard = tables.shop_hazards[stage, weekday, np.uintp(age + t)] * returns
            hazard *= tables.after_gap[last_gap, np.uintp(age + t)]
            out[Shape.shop_fortnight + part, t] = hazard * AGE_PARTS[part, np.uintp(age + t)]
    for t in range(min(days, AGES - age) if product >= 0 else 0):
        out[Shape.product_peaks, t] = tables.product_peaks[product, np.uintp(age + t)]
    _triangle(out, Shape.one_month, days, MONTH - age, 3.0)
    if not math.isnan(wait[Parameter.last_gap]):
        _triangle(out, Shape.last_gap, days, float(wait[Parameter.last_gap]) - age, 1.5)
        _triangle(out, Shape.median_gap, days, float(wait[Parameter.median_gap]) - age, 3.0)
        after = round(max(round(wait[Parameter.median_gap] / MONTH), 1) * MONTH)
        after += (int(bought) - int(MONTHDAYS[(day - age + after) % FOUR_YEARS]) + 15) % 30 - 15
        _triangle(out, Shape.own_months, days, float(after - age), 1.5)
    # A peak counts less the further it lies from the usual gap, as after a larger quantity.
    for shape in range(Shape.shop_fortnight, SHAPE_COUNT):
        for t in range(days):
            out[shape, t] *= ONE - out[Shape.side, t] * out[Shape.side, t]
    return days


@kernel
def _log_t_hazard(
    out: FloatArray, row: int, age: int, days: int, median: float, spread: float, returns: float
) -> None:
    """Write the hazard of a wait that may never end, and each day's side of the median, −1 to 1.

    The distribution is that of `cycles.student_cdf`, which takes no exponential to work out.
    """
    centre, scale, three = np.float32(math.log(median)), np.float32(1 / spread), np.float32(3)
    height, quarter = np.float32(6.75 * returns / spread), np.float32(returns / 4)
    for t in range(days):
        z = (LOG_AGES[np.uintp(age + t)] - centre) * scale
        root = ONE / np.sqrt(three + z * z)
        x = out[Shape.side, t] = z * root
        density = height * (root * root) * (root * root) * root * PER_AGE[np.uintp(age + t)]
        out[row, t] = density / (ONE - quarter * (ONE + ONE + x * (three - x * x)))


@kernel
def _triangle(out: FloatArray, row: int, days: int, centre: float, width: float) -> None:
    """Write a peak of about area 1."""
    for t in range(max(int(centre - width), 0), min(int(centre + width) + 1, days)):
        out[row, t] = max(1 - abs(t - centre) / width, 0) / width
