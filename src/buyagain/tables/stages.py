"""Where each customer stands, in terms that a shop can act on."""

from enum import StrEnum

import numpy as np

from buyagain.messages.candidates import Proposer
from buyagain.messages.kinds import refill
from buyagain.messages.kinds.kind import REASONS, Period
from buyagain.messages.policy import LeftOut
from buyagain.messages.shoppers import Shoppers
from buyagain.numeric.arrays import BoolArray, IntArray
from buyagain.timing import Outlook
from buyagain.timing.habits import Habit
from buyagain.timing.model import ENOUGH_PURCHASES, LAPSE_DAYS
from buyagain.timing.series import NONE

# The lapse risks from which an overdue customer is slipping, and from which one has lapsed.
SLIPPING_RISK, LAPSED_RISK = 0.25, 0.5
# A regular buyer's last gaps lie, on average, within this share of their median,
# and the curve's standard deviation of ln gap is no more than this.
REGULAR_SCATTER, REGULAR_SPREAD = 0.2, 0.35
IN_USE = [REASONS.index(reason) for reason in (None, LeftOut.SUBSCRIBED)]


class Stage(StrEnum):
    """A customer is in the first of these that applies."""

    SUBSCRIBED = "subscribed"
    SLIPPING = "slipping"
    LAPSED = "lapsed"
    DUE = "due"
    NEW = "new"
    ON_SCHEDULE = "on schedule"


def standing_of(
    shoppers: Shoppers, proposer: Proposer, outlook: Outlook, day: int, valuable: BoolArray
) -> tuple[IntArray, BoolArray, IntArray]:
    """Return each customer's place in Stage, whether a message is called for, and their latest
    purchase of what to offer as a subscription. `valuable` marks those worth winning back."""
    forecasts, owners = shoppers.forecasts, shoppers.owners
    histories, timing = forecasts.histories, forecasts.timing

    def anyone(rows: IntArray | BoolArray) -> BoolArray:
        return np.bincount(owners[rows], minlength=len(histories)) > 0

    proposals = proposer.proposals(shoppers, Period.today(day))
    due = (own.rows[(own.due_from <= day) & (own.reasons == 0)] for own in proposals.values())
    is_called = anyone(np.concatenate(list(due)))
    # The purchases whose reminder is still to come, or only lately due.
    refills = proposals[refill.KIND.name]
    is_recent = ~refill.is_well_overdue(histories.days[refills.rows], refills.runs_out, day)
    current = refills.rows[is_recent & np.isin(refills.reasons, IN_USE)]

    # The next order, as it looked right after the last.
    rows = histories.baskets.starts[1:] - 1
    fresh = timing.orders.curves(
        forecasts.customers.by_order(), forecasts.statistics, rows, outlook.last + 1, seasonal=False
    )
    expected, away = fresh.dates(timing.horizons(fresh)), day - outlook.last - 1
    overdue = away - np.maximum(expected.late, expected.median + refill.LEAD_DAYS)

    has_returned, is_likely_gone = outlook.orders > 1, outlook.lapse_risk >= LAPSED_RISK
    is_idle = (away > expected.median) & ~anyone(current)
    is_long_gone = has_returned & is_likely_gone & (overdue > LAPSE_DAYS)
    is_gone = is_long_gone | (is_idle & is_likely_gone & ((overdue > 0) | ~has_returned))
    is_at_risk = has_returned & (overdue > 0) & (outlook.lapse_risk >= SLIPPING_RISK)
    is_gone &= ~is_called
    is_subscribed = anyone(day <= shoppers.subscribed_until)
    applies = {
        Stage.SUBSCRIBED: is_subscribed,
        Stage.SLIPPING: is_at_risk & valuable & ~is_long_gone,
        Stage.LAPSED: is_gone,
        Stage.DUE: is_called | is_idle,
        Stage.NEW: ~has_returned,
        Stage.ON_SCHEDULE: has_returned,
    }
    stages = np.argmax([applies[stage] for stage in Stage], axis=0)
    current = current[~(is_subscribed | is_gone)[owners[current]]]
    return stages, is_called, _steadiest(shoppers, current)


def _steadiest(shoppers: Shoppers, rows: IntArray) -> IntArray:
    """Of these purchases that are regular ones, return each customer's most bought."""
    customers = shoppers.forecasts.customers
    habits, times = customers.habits[rows].T, customers.purchases.times
    rows = rows[
        (times[rows] >= ENOUGH_PURCHASES)
        & (habits[Habit.gap_scatter] <= REGULAR_SCATTER * habits[Habit.median_gap])
        & (habits[Habit.spread] <= REGULAR_SPREAD)
        & ~shoppers.delivered[rows]
    ]
    rows = rows[np.argsort(-times[rows], kind="stable")]
    owners, firsts = np.unique(shoppers.owners[rows], return_index=True)
    regular = np.full(len(shoppers.ids), NONE)
    regular[owners] = rows[firsts]
    return regular
