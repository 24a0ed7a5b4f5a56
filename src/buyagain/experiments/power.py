"""How long a comparison of two groups must run, judged from stretches of the past."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from buyagain.errors import UsageError
from buyagain.experiments.significance import customers_needed, rate_of
from buyagain.numeric.arrays import FloatArray

# One value for each customer, and for a ratio one denominator too.
Measure: TypeAlias = tuple[FloatArray, FloatArray | None]
# With fewer customers who clicked or ordered, a t test's p-value is not to be trusted.
MIN_ACTIVE = 30


@dataclass(frozen=True)
class Duration:
    """The days in which a test has an 80% chance to detect the lift; None if there is no record.

    Where no stretch on record would have been enough, `at_least` is set and `days` assumes that
    every further week tells as much as those. It tells less, since the same customers return.
    """

    days: int | None
    at_least: bool = False


def check_lift(lift: float) -> None:
    if not 0.001 <= lift <= 10:
        raise UsageError(f"The lift is {lift:.2%}. Give one from 0.1% to 1000%.")


def shortest(stretches: Iterable[tuple[int, Measure]], lift: float, share: float) -> Duration:
    """Return the first of ever longer stretches that is enough, with `share` of them treated.

    Each has its own variance, as repeat visits make that fall slower than 1 / days.
    """
    duration = Duration(None)
    for days, (values, per) in stretches:
        rate = rate_of(values, per)
        if rate is None or not rate.value:
            continue
        shortfall = max(
            customers_needed(rate, lift, share) / rate.customers,
            MIN_ACTIVE / (np.count_nonzero(values) * min(share, 1 - share)),
        )
        if shortfall <= 1:
            return Duration(days)
        duration = Duration(7 * math.ceil(days * shortfall / 7), at_least=True)
    return duration
