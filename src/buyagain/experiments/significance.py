"""The relative difference between two groups of customers, and how sure it is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from buyagain.numeric.arrays import FloatArray

ALPHA = 0.05


@dataclass(frozen=True)
class Rate:
    """One group's Σ values / Σ denominators, and that figure's sampling variance."""

    value: float
    variance: float | None
    customers: int


@dataclass(frozen=True)
class Lift:
    """Two groups' rates, and treatment / control − 1 with its 95% interval.

    What the data cannot give is None: a rate without customers, a lift over a rate of zero, an
    interval where either rate is zero or the control's is too unsure to divide by, and a p-value
    without two customers a group who differ.
    """

    control: float | None
    treatment: float | None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def rate_of(values: ArrayLike, per: ArrayLike | None = None) -> Rate | None:
    """Return a group's rate, given one value, and optionally one denominator, a customer.

    The variance is the jackknife's, leaving out one customer at a time, so a customer with a
    thousand page views is one observation. For a plain mean it equals s² / n. For a ratio the delta
    method would be the usual choice, but it is too sure of itself when a few customers dominate.
    """
    totals = np.asarray(values, np.float64)
    units = np.ones(len(totals)) if per is None else np.asarray(per, np.float64)
    customers = int(np.count_nonzero(units))
    if not customers:
        return None
    value = float(totals.sum() / units.sum())
    if customers == 1:
        return Rate(value, None, customers)
    without_each = (totals.sum() - totals) / (units.sum() - units)
    return Rate(value, float(without_each.var() * (len(totals) - 1)), customers)


def lift(
    control: ArrayLike,
    treatment: ArrayLike,
    control_per: ArrayLike | None = None,
    treatment_per: ArrayLike | None = None,
) -> Lift:
    """Compare two independent groups, given one value a customer, none negative.

    For a ratio such as clicks per page view, `*_per` holds each customer's denominator.

    The test is Welch's t or Student's, whichever is less sure. For equal groups they agree. For
    unequal ones, Welch's errs when the small group happens to lack big spenders, and Student's when
    the groups' spreads truly differ. The interval is Fieller's: all the lifts that the test would
    not reject. So it leaves out zero exactly when p < 0.05.
    """
    old, new = rate_of(control, control_per), rate_of(treatment, treatment_per)
    if old is None or new is None:
        return Lift(old.value if old else None, new.value if new else None)
    change = new.value / old.value - 1 if old.value else None
    if old.variance is None or new.variance is None:
        return Lift(old.value, new.value, change)
    variances = np.array([old.variance, new.variance])
    if math.sqrt(variances.sum()) <= 1e-12 * (old.value + new.value):
        return Lift(old.value, new.value, change)
    sizes = np.array([old.customers, new.customers], np.float64)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    pooled = variances * sizes * (sizes - 1) * (1 / sizes).sum() / (sizes.sum() - 2)
    welch_p, welch = _t_test(old.value, new.value, variances, freedom)
    student_p, student = _t_test(old.value, new.value, pooled, sizes.sum() - 2)
    p_value = max(welch_p, student_p)
    if welch is None or student is None:
        return Lift(old.value, new.value, change, p_value=p_value)
    return Lift(old.value, new.value, change, min(*welch, *student), max(*welch, *student), p_value)


def _t_test(
    old: float, new: float, variances: FloatArray, freedom: float
) -> tuple[float, tuple[float, float] | None]:
    """Return the p-value of no lift, and the least and the greatest lift that are not rejected."""
    from scipy import special

    old_variance, new_variance = variances
    t = abs(new - old) / math.sqrt(old_variance + new_variance)
    p_value = float(2 * special.stdtr(freedom, -t))
    # Solve (new − r·old)² = limit·(new's variance + r²·old's variance) for the ratio r.
    limit = special.stdtrit(freedom, ALPHA / 2) ** 2
    leading = float(old**2 - limit * old_variance)
    if leading <= 0 or not new:
        return p_value, None
    reach = math.sqrt(limit * (leading * new_variance + new**2 * old_variance))
    return p_value, (max(old * new - reach, 0) / leading - 1, (old * new + reach) / leading - 1)


def customers_needed(rate: Rate, wanted: float, share: float = 0.5, power: float = 0.8) -> int:
    """Return how many customers like `rate`'s, in all, a test needs to detect a lift of `wanted`.

    `share` of them are treated. The lift is taken to scale every treated customer alike.
    """
    from scipy import special

    spread = (rate.variance or 0.0) * rate.customers / rate.value**2
    reach = float(special.ndtri(1 - ALPHA / 2) + special.ndtri(power))
    return math.ceil(spread * (1 / (1 - share) + (1 + wanted) ** 2 / share) * (reach / wanted) ** 2)
