"""What a customer's series says as of each purchase in it. Later purchases change nothing."""

import math

import numpy as np

from buyagain.arrays import FloatArray, IntArray, copy_into, kernel
from buyagain.features.family import row_numbers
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
H = row_numbers(HABITS)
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
    habits, recent = np.zeros((len(series.days), len(H)), np.float32), np.empty(RECENT_GAPS)
    own, past, cycle = np.empty(len(H)), np.empty(len(H)), np.empty(len(cycles))  # in float64
    for row in series.chronological:
        before, own = series.previous[row], copy_into(own, habits[row])
        cycle = copy_into(cycle, cycles[:, cycle_rows[series.products[row]]])
        log_gap, log_quantity, elasticity, shift, noise, pace_variance, first, later, _ = cycle
        size = series.log_quantities[row] - log_quantity
        own[H.quantity] = min(max(size, -MAX_LOG_QUANTITY), MAX_LOG_QUANTITY)
        own[H.product_gap] = math.exp(
            log_gap + elasticity * own[H.quantity] + shift * (before == NONE)
        )
        own[H.first_return], own[H.later_return] = first, later
        if before == NONE:
            own[H.usual_gap], own[H.returns], own[H.purchases] = own[H.product_gap], first, 1
            own[H.spread] = math.sqrt(noise + pace_variance + MIN_VARIANCE)
            own[H.last_gap : H.same_product + 1] = np.nan
            own[H.count_14_days : H.count_14_orders + 1] = 1
            copy_into(habits[row], own)
            continue
        past, gap = copy_into(past, habits[before]), series.days[row] - series.days[before]
        _count(own, past, gap, series.baskets[row] - series.baskets[before])
        if series.in_sale[row]:
            own[H.left_over] = max(past[H.usual_gap] - gap, 0)
        _follow_pace(own, past, noise, pace_variance)
        is_monthly = gap > 20 and abs(gap - MONTH * round(gap / MONTH)) < 1.6
        is_same = series.products[row] == series.products[before]
        for share, now in enumerate((is_monthly, gap % 7 == 0, is_same), H.monthly):
            earlier = past[share] if past[H.weight] else 0.0
            own[share] = earlier + (now - earlier) / own[H.weight]

        kept, at, habits[row, H.last_gap] = 0, row, gap
        while kept < RECENT_GAPS and series.previous[at] != NONE:  # an insertion sort
            place = kept
            while place and recent[place - 1] > habits[at, H.last_gap]:
                recent[place], place = recent[place - 1], place - 1
            recent[place], kept, at = habits[at, H.last_gap], kept + 1, series.previous[at]
        own[H.median_gap] = (recent[(kept - 1) // 2] + recent[kept // 2]) / 2
        for n in range(kept):
            own[H.gap_scatter] += abs(recent[n] - own[H.median_gap]) / kept
        copy_into(habits[row], own)
    return habits


@kernel
def _count(own: FloatArray, past: FloatArray, gap: int, orders: int) -> None:
    """Count a purchase that came so many days and orders after the one before."""
    own[H.purchases], own[H.weight] = past[H.purchases] + 1, 1 + MEMORY * past[H.weight]
    own[H.last_gap], own[H.gap_change] = gap, abs(gap - past[H.last_gap])
    own[H.days_held], own[H.orders_held] = past[H.days_held] + gap, past[H.orders_held] + orders
    for count, days in enumerate(DECAY_DAYS, H.count_14_days):
        own[count] = 1 + past[count] * math.exp(-gap / days)
    for count, decay in enumerate(DECAY_ORDERS, H.count_3_orders):
        own[count] = 1 + past[count] * decay**orders
    leaves = (1 - own[H.later_return]) / (1 + (past[H.purchases] - 1) / RETURNS_SHRINKAGE)
    own[H.returns] = min(1 - leaves, MAX_RETURN)
    change = own[H.quantity] - past[H.quantity]
    own[H.quantity_change] = change + past[H.quantity_change] * (1 - 1 / own[H.weight])


@kernel
def _follow_pace(own: FloatArray, past: FloatArray, noise: float, pace_variance: float) -> None:
    """Move the product's gap and spread towards the customer's own, as far as those are sure."""
    lasted = max(own[H.last_gap] + own[H.left_over] - past[H.left_over], own[H.last_gap] / 2)
    # Welford's running mean and sum of squares, with older gaps decayed.
    weight, off = own[H.weight], math.log(lasted / past[H.product_gap]) - past[H.pace]
    pace = own[H.pace] = past[H.pace] + off / weight
    squares = own[H.squares] = MEMORY * past[H.squares] + (1 - 1 / weight) * off * off
    within = (squares + NOISE_SHRINKAGE * noise) / (weight - 1 + NOISE_SHRINKAGE) + MIN_VARIANCE
    # Someone far from the other buyers is taken to differ from them, as under Student's t.
    between = pace_variance + max(pace * pace - within / weight - pace_variance, 0) / PACE_SHRINKAGE
    unsure = 1 / (weight / within + 1 / max(between, MIN_VARIANCE))
    lasts = own[H.product_gap] * math.exp(pace * weight / within * unsure)
    own[H.usual_gap] = lasts + own[H.left_over]
    own[H.spread] = math.sqrt(within + unsure)
    own[H.last_surprise] = math.log(own[H.last_gap] / past[H.usual_gap])
