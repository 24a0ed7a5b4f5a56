"""What a customer's series says as of each purchase in it. Later purchases change nothing."""

import math

import numpy as np

from buyagain.features.family import row_numbers
from buyagain.numeric.arrays import FloatArray, IntArray, copy_into
from buyagain.numeric.kernels import kernel
from buyagain.timing.cycles import MAX_LOG_QUANTITY, MAX_RETURN, Cycles
from buyagain.timing.series import NONE, Series

HABITS = {
    "usual_gap": "median days to the next purchase, for this product and quantity",
    "spread": "standard deviation of ln of those days",
    "returns": "chance of a next purchase",
    "purchases": "in the series so far",
    "last_gap": "in days",
    "median_gap": "of the last few",
    "gap_change": "from the gap before to the last",
    "gap_scatter": "mean distance of the last few gaps from their median",
    "last_surprise": "ln of the last gap over what was expected",
    "monthly": "recent share of gaps that were whole months",
    "weekly": "recent share of gaps that were whole weeks",
    "same_product": "recent share of purchases that kept to the product before",
    "quantity": "ln of it over other buyers'",
    "quantity_change": "the same, less its recent mean",
    "first_return": "of the product's buyers",
    "later_return": "of the product's buyers",
    "product_gap": "other buyers' usual gap",
    "count_14_days": "purchases, decayed",
    "count_60_days": "purchases, decayed",
    "count_200_days": "purchases, decayed",
    "count_3_orders": "purchases, decayed",
    "count_14_orders": "purchases, decayed",
    "left_over": "days of stock at home, when a sale drew the purchase forward",
    "days_held": "since the series began",
    "orders_held": "since the series began",
    # The running sums behind the first two.
    "weight": "of the gaps so far",
    "pace": "their mean ln gap over other buyers'",
    "squares": "about that mean",
}
Habit = row_numbers(HABITS)  # each one's column
DECAY_DAYS, DECAY_ORDERS = (14.0, 60.0, 200.0), (0.7, 0.93)
# Each gap counts this much less than the next, so that a change of pace is followed.
MEMORY = 0.85
RECENT_GAPS = 5
MONTH = 365.25 / 12
# What the product's estimates are worth, in a customer's own gaps.
NOISE_SHRINKAGE, PACE_SHRINKAGE, RETURNS_SHRINKAGE = 2.0, 4.0, 4.0
MIN_VARIANCE = 0.002


def habits_of(series: Series, cycles: Cycles) -> FloatArray:
    """Return a float32 row of HABITS for each purchase."""
    return _habits(series, cycles.table, cycles.products.rows)


@kernel
def _habits(series: Series, cycles: FloatArray, cycle_rows: IntArray) -> FloatArray:
    habits, recent = np.zeros((len(series.days), len(Habit)), np.float32), np.empty(RECENT_GAPS)
    own = np.empty(len(Habit))
    past = np.empty(len(Habit))
    cycle = np.empty(len(cycles))
    for row in series.chronological:
        before, own = series.previous[row], copy_into(own, habits[row])
        cycle = copy_into(cycle, cycles[:, cycle_rows[series.products[row]]])
        log_gap, log_quantity, elasticity, shift, noise, pace_variance, first, later, _ = cycle
        size = series.log_quantities[row] - log_quantity
        own[Habit.quantity] = min(max(size, -MAX_LOG_QUANTITY), MAX_LOG_QUANTITY)
        own[Habit.product_gap] = math.exp(
            log_gap + elasticity * own[Habit.quantity] + shift * (before == NONE)
        )
        own[Habit.first_return], own[Habit.later_return] = first, later
        if before == NONE:
            own[Habit.usual_gap] = own[Habit.product_gap]
            own[Habit.returns] = first
            own[Habit.purchases] = 1
            own[Habit.spread] = math.sqrt(noise + pace_variance + MIN_VARIANCE)
            own[Habit.last_gap : Habit.same_product + 1] = np.nan
            own[Habit.count_14_days : Habit.count_14_orders + 1] = 1
            copy_into(habits[row], own)
            continue
        past, gap = copy_into(past, habits[before]), series.days[row] - series.days[before]
        _count(own, past, gap, series.baskets[row] - series.baskets[before])
        if series.in_sale[row]:
            own[Habit.left_over] = max(past[Habit.usual_gap] - gap, 0)
        _follow_pace(own, past, noise, pace_variance)
        is_monthly = gap > 20 and abs(gap - MONTH * round(gap / MONTH)) < 1.6
        is_same = series.products[row] == series.products[before]
        for share, now in enumerate((is_monthly, gap % 7 == 0, is_same), Habit.monthly):
            earlier = past[share] if past[Habit.weight] else 0.0
            own[share] = earlier + (now - earlier) / own[Habit.weight]

        kept, at, habits[row, Habit.last_gap] = 0, row, gap
        while kept < RECENT_GAPS and series.previous[at] != NONE:  # an insertion sort
            place = kept
            while place and recent[place - 1] > habits[at, Habit.last_gap]:
                recent[place], place = recent[place - 1], place - 1
            recent[place], kept, at = habits[at, Habit.last_gap], kept + 1, series.previous[at]
        own[Habit.median_gap] = (recent[(kept - 1) // 2] + recent[kept // 2]) / 2
        for n in range(kept):
            own[Habit.gap_scatter] += abs(recent[n] - own[Habit.median_gap]) / kept
        copy_into(habits[row], own)
    return habits


@kernel
def _count(own: FloatArray, past: FloatArray, gap: int, orders: int) -> None:
    """Count a purchase that came so many days and orders after the one before."""
    own[Habit.purchases] = past[Habit.purchases] + 1
    own[Habit.weight] = 1 + MEMORY * past[Habit.weight]
    own[Habit.last_gap], own[Habit.gap_change] = gap, abs(gap - past[Habit.last_gap])
    own[Habit.days_held] = past[Habit.days_held] + gap
    own[Habit.orders_held] = past[Habit.orders_held] + orders
    for count, days in enumerate(DECAY_DAYS, Habit.count_14_days):
        own[count] = 1 + past[count] * math.exp(-gap / days)
    for count, decay in enumerate(DECAY_ORDERS, Habit.count_3_orders):
        own[count] = 1 + past[count] * decay**orders
    leaves = (1 - own[Habit.later_return]) / (1 + (past[Habit.purchases] - 1) / RETURNS_SHRINKAGE)
    own[Habit.returns] = min(1 - leaves, MAX_RETURN)
    change = own[Habit.quantity] - past[Habit.quantity]
    own[Habit.quantity_change] = change + past[Habit.quantity_change] * (1 - 1 / own[Habit.weight])


@kernel
def _follow_pace(own: FloatArray, past: FloatArray, noise: float, pace_variance: float) -> None:
    """Move the product's gap and spread towards the customer's own, as far as those are sure."""
    lasted = max(
        own[Habit.last_gap] + own[Habit.left_over] - past[Habit.left_over], own[Habit.last_gap] / 2
    )
    # Welford's running mean and sum of squares, with older gaps decayed.
    weight, off = own[Habit.weight], math.log(lasted / past[Habit.product_gap]) - past[Habit.pace]
    pace = own[Habit.pace] = past[Habit.pace] + off / weight
    squares = own[Habit.squares] = MEMORY * past[Habit.squares] + (1 - 1 / weight) * off * off
    within = (squares + NOISE_SHRINKAGE * noise) / (weight - 1 + NOISE_SHRINKAGE) + MIN_VARIANCE
    # Someone far from the other buyers is taken to differ from them, as under Student's t.
    between = pace_variance + max(pace * pace - within / weight - pace_variance, 0) / PACE_SHRINKAGE
    unsure = 1 / (weight / within + 1 / max(between, MIN_VARIANCE))
    lasts = own[Habit.product_gap] * math.exp(pace * weight / within * unsure)
    own[Habit.usual_gap] = lasts + own[Habit.left_over]
    own[Habit.spread] = math.sqrt(within + unsure)
    own[Habit.last_surprise] = math.log(own[Habit.last_gap] / past[Habit.usual_gap])
