"""The simpler rules that `remind` is compared with."""

import numpy as np

from buyagain.evaluation.due_methods import FIXED_DELAY
from buyagain.ledger.histories import Histories
from buyagain.messages.kinds import refill
from buyagain.messages.kinds.kind import Period, Proposals
from buyagain.messages.shoppers import Shoppers
from buyagain.numeric.arrays import IntArray
from buyagain.timing.habits import Habit
from buyagain.timing.series import product_series

OURS, FIXED = "remind", f"{FIXED_DELAY} days"
BY_PRODUCT, OWN_GAP = "best delay by product", "own mean gap"
DESCRIPTIONS = {
    OURS: "buyagain’s list, with its defaults",
    FIXED: f"A week before {FIXED_DELAY} days have passed",
    BY_PRODUCT: "The delay that had worked best for each product",
    OWN_GAP: "A week before the customer’s mean gap is up",
}
# A reminder reaches a reorder that comes at most this many days later.
WINDOW_DAYS = 14
LONGEST_DELAY = 365
# A product with fewer gaps than this takes the whole shop's best delay.
MIN_GAPS = 10


def best_delays(past: Histories, size: int) -> IntArray:
    """Return the days after a purchase at which a reminder would have reached the most reorders."""
    series = product_series(past)
    gaps = series.reorder_days.astype(np.int64) - series.days
    products, gaps = series.products[gaps <= LONGEST_DELAY], gaps[gaps <= LONGEST_DELAY]

    def best(own: IntArray) -> int:
        by_day = np.bincount(own, minlength=LONGEST_DELAY + WINDOW_DAYS + 1).cumsum()
        reached = (by_day[WINDOW_DAYS:] - by_day[:-WINDOW_DAYS])[1:]
        ties = np.flatnonzero(reached == reached.max())
        return 1 + int(ties[len(ties) // 2])

    delays, counts = np.full(size, best(gaps)), np.bincount(products, minlength=size)
    by_product, ends = gaps[np.argsort(products, kind="stable")], counts.cumsum()
    for product in np.flatnonzero(counts >= MIN_GAPS):
        delays[product] = best(by_product[ends[product] - counts[product] : ends[product]])
    return delays


def simple_rules(shoppers: Shoppers, delays: IntArray, period: Period) -> dict[str, Proposals]:
    """Each goes by the purchases up to the one in question, and puts the most frequent first."""
    rows, customers = refill.open_waits(shoppers, period), shoppers.forecasts.customers
    bought, habits = customers.purchases.days[rows], customers.habits[rows]
    own_gaps = habits[:, Habit.days_held] / np.maximum(habits[:, Habit.purchases] - 1, 1)
    mean_gaps = np.rint(np.where(own_gaps > 0, own_gaps, habits[:, Habit.product_gap]))
    best_days = bought + delays[customers.purchases.products[rows]]
    runs_out = {
        FIXED: bought + FIXED_DELAY,
        BY_PRODUCT: best_days + refill.LEAD_DAYS,
        OWN_GAP: bought + mean_gaps.astype(np.int64),
    }
    rules = {}
    for name, days in runs_out.items():
        found = refill.scheduled(shoppers, rows, days)._replace(chances=habits[:, Habit.purchases])
        if name == BY_PRODUCT:  # its delay is the best as it stands, however short
            found = found._replace(
                due_from=best_days, joins_from=np.minimum(found.joins_from, best_days)
            )
        rules[name] = refill.without_subscribed(found, shoppers, period)
    return rules
