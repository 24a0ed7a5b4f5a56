"""`refill`: something that the customer bought is about to run out."""

import numpy as np

from buyagain.messages.kinds.kind import Kind, Period, Proposals
from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.shoppers import Shoppers
from buyagain.numeric.arrays import BoolArray, IntArray
from buyagain.ranking.reasons import facts, reason
from buyagain.state.facts import Item
from buyagain.timing import USUAL_WINDOW

# The end of a long cycle is less certain, so the default notice is an eighth of it, within bounds.
CYCLE_TO_LEAD, LEAD_DAYS, LONGEST_LEAD_DAYS = 8, 7, 14
# Of a reorder within the horizon, which follows the cycle as no fixed window could.
MIN_PROBABILITY = 0.02
# A reminder also holds what falls due this soon, which its cooldown would otherwise make late.
BUNDLE_DAYS = 7
OVERDUE_DAYS = 28


def reminder_days(bought: IntArray, runs_out: IntArray, lead_days: int | None = None) -> IntArray:
    """Return the first day on which to remind: ahead of running out, but never before half way."""
    by_cycle = np.clip((runs_out - bought) // CYCLE_TO_LEAD, LEAD_DAYS, LONGEST_LEAD_DAYS)
    return _days_before(bought, runs_out, by_cycle if lead_days is None else lead_days)


def bundling_days(bought: IntArray, runs_out: IntArray, lead_days: int | None = None) -> IntArray:
    """Return the first day on which a purchase joins a reminder that is going out anyway."""
    days = LONGEST_LEAD_DAYS if lead_days is None else lead_days + BUNDLE_DAYS
    return _days_before(bought, runs_out, days)


def _days_before(bought: IntArray, runs_out: IntArray, days: IntArray | int) -> IntArray:
    half_way = np.maximum((bought + runs_out + 1) // 2, bought + 1)
    return np.asarray(np.maximum(runs_out - days, half_way))


def is_well_overdue(bought: IntArray, runs_out: IntArray, day: IntArray | int) -> BoolArray:
    """Mark what ran out over half a cycle ago, and over OVERDUE_DAYS ago."""
    return np.asarray(day > runs_out + np.maximum((runs_out - bought) // 2, OVERDUE_DAYS))


def open_waits(shoppers: Shoppers, period: Period) -> IntArray:
    """Return the purchases that nothing had followed when the period began, not even a substitute.

    Someone who has changed to a substitute hears of that, when it runs out.
    """
    ends = shoppers.forecasts.customers.purchases.following_days
    return np.flatnonzero(ends >= period.first if period.is_replay else ends > period.last)


def scheduled(
    shoppers: Shoppers, rows: IntArray, runs_out: IntArray, lead_days: int | None = None
) -> Proposals:
    """Return the days for purchases that run out then, before anything is said of their chances."""
    series = shoppers.forecasts.customers.purchases
    bought, none = series.days[rows], np.zeros(len(rows), np.int64)
    days = reminder_days(bought, runs_out, lead_days), bundling_days(bought, runs_out, lead_days)
    is_durable, ends = shoppers.forecasts.is_durable(rows), series.following_days[rows]
    found = Proposals(
        rows, series.products[rows], runs_out, *days, ends, none * 0.0, ~is_durable, none
    )
    return found.barring(is_durable, LeftOut.DURABLE)


def without_subscribed(found: Proposals, shoppers: Shoppers, period: Period) -> Proposals:
    days = np.clip(found.due_from, period.first, period.last)
    is_running = days <= shoppers.subscribed_until[found.rows]
    return found.barring(shoppers.delivered[found.rows] | is_running, LeftOut.SUBSCRIBED)


def propose(shoppers: Shoppers, policy: Policy, period: Period) -> Proposals:
    forecasts, rows = shoppers.forecasts, open_waits(shoppers, period)
    found = scheduled(shoppers, rows, forecasts.runs_out(rows), policy.lead_days)
    found = found.take(found.joins_from <= found.ends)
    days = np.clip(found.joins_from, period.first, period.last)

    judged = np.flatnonzero(found.is_likely)
    curves = forecasts.as_of(found.rows[judged], days[judged], today=not period.is_replay)
    found.chances[judged] = chances = curves.within(USUAL_WINDOW)
    if policy.min_probability is None:
        likely = curves.within(forecasts.timing.horizons(curves)) >= MIN_PROBABILITY
    else:
        likely = chances >= policy.min_probability
    found.is_likely[judged] = likely

    # Where most people order once, a first-time buyer's risk is high from the start. It only
    # counts against them once they have been out of the product for a while.
    is_lost = is_well_overdue(forecasts.histories.days[found.rows], found.runs_out, days)
    if not period.is_replay:  # which has no such risk to go by, and so leaves out them all
        risks = forecasts.outlook(period.last).lapse_risk
        is_lost &= risks[shoppers.owners[found.rows]] > policy.max_lapse_risk
    found = found.barring(is_lost, LeftOut.LAPSED).barring(~found.is_likely, LeftOut.UNLIKELY)
    return without_subscribed(found, shoppers, period)


def describe(shoppers: Shoppers, chosen: Proposals, day: int) -> list[Item]:
    histories, statistics = shoppers.forecasts.histories, shoppers.forecasts.statistics
    pairs = np.searchsorted(histories.pairs.rows, chosen.rows, "right") - 1
    known, ids = facts(chosen.products, pairs, histories, statistics, day), statistics.catalogue
    bought = histories.days[chosen.rows], histories.quantities[chosen.rows]
    columns = chosen.products, chosen.chances, chosen.runs_out, *bought, known
    return [
        Item(
            ids.values("product")[n],
            round(chance, 4),
            end,
            last,
            max(round(units), 1),
            reason(*why),
        )
        for n, chance, end, last, units, why in zip(*(c.tolist() for c in columns), strict=True)
    ]


KIND = Kind("refill", "Reorder Due", propose, describe)
