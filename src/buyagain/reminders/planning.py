"""How large a holdout, and how long, to see a lift: judged by replaying reminders on past days."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from buyagain.errors import DataError
from buyagain.experiments.power import Duration, Measure, check_lift, shortest
from buyagain.messages.candidates import Proposer
from buyagain.messages.kinds.kind import Period
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.messages.replay import replay
from buyagain.messages.shoppers import Shoppers, map_shoppers
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.progress import track
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.reminders.audience import audience_of
from buyagain.reminders.lift import WINDOW_DAYS, check_window
from buyagain.state.store import chunks
from buyagain.statistics.training_data import known_on

HOLDOUTS = (0.05, 0.1, 0.2, 0.3, 0.5)
LENGTHS = (21, 28, 42, 56, 84, 112, 140, 182, 224, 273, 364)
LENGTHS_A_PASS = 4
# A stretch is replayed only if this share of the history lies before it.
MIN_PAST = 0.25
# The fields of `ReminderLift` that a plan covers.
MEASURES = ("reorder_rate", "orders_per_customer", "revenue_per_customer")


@dataclass(frozen=True)
class ReminderPlan:
    lift: float
    window: int
    # Those who would have had a reminder in the longest stretch replayed, and its days.
    customers: int
    days: int
    # By the share held out, and then by the name of a measure.
    durations: dict[float, dict[str, Duration]]


def reminder_plan(
    recommender: Recommender,
    lift: float,
    policy: Policy = DEFAULT_POLICY,
    window: int = WINDOW_DAYS,
    rules: Rules = NO_RULES,
) -> ReminderPlan:
    """Say in how many days `reminder_lift` has an 80% chance to show `lift`, such as 0.1."""
    check_lift(lift)
    check_window(window)
    timing, end, lookup = recommender.fitted_timing(), recommender.day, recommender.lookup
    lengths = [n for n in LENGTHS if window < n <= (1 - MIN_PAST) * timing.history_days]
    if not lengths:
        raise DataError(
            f"{timing.history_days} days of orders are too few to plan with a window of {window} "
            "days. Give orders from a longer period, or a shorter --window."
        )

    statistics = recommender.statistics
    audience = audience_of(recommender, lookup, policy)
    proposer = Proposer(statistics, timing, policy, lookup.rules(rules))

    def replayed(some: list[int], shoppers: Shoppers) -> list[FloatArray]:
        return [_outcomes(proposer, shoppers, Period(end - n, end - window), window) for n in some]

    def one_pass(some: list[int]) -> list[list[FloatArray]]:
        work, parts = partial(replayed, some), list[list[FloatArray]]()
        for shard in track(lookup.shards(), "Replaying reminders", len(recommender.ledger)):
            reachable = np.array(
                [not one.exclusion for one in audience.of(shard.customers.to_pylist())], bool
            )
            known = known_on(shard.histories, end, statistics.settings, undo_returns=False)
            parts += map_shoppers(work, shard, known, timing, statistics, reachable)
        return parts

    by_length: dict[int, FloatArray] = {}
    # Long stretches cost the most, and a large shop has its answers from the short ones.
    for some in chunks(lengths, LENGTHS_A_PASS):
        if not (parts := one_pass(some)):
            break
        by_length |= zip(some, map(np.hstack, zip(*parts, strict=True)), strict=True)
        durations = {
            holdout: _durations(by_length, lift, holdout)
            for holdout in sorted({*HOLDOUTS, policy.holdout} - {0})
        }
        if all(map(_is_settled, durations.values())):
            break
    if not by_length or not by_length[days := max(by_length)].size:
        raise DataError(
            f"Nobody would have had a reminder in the last {lengths[-1]} days. If your e-mail tool "
            "checks consent, say so with --consent-checked-elsewhere."
        )
    return ReminderPlan(lift, window, by_length[days].shape[1], days, durations)


def _durations(
    by_length: dict[int, FloatArray], lift: float, holdout: float
) -> dict[str, Duration]:
    measures: list[list[Measure]] = [
        [(reorders, reminders), (orders, None), (revenue, None)]
        for reminders, reorders, orders, revenue in by_length.values()
    ]
    return {
        name: shortest(zip(by_length, stretches, strict=True), lift, 1 - holdout)
        for name, stretches in zip(MEASURES, zip(*measures, strict=True), strict=True)
    }


def _is_settled(durations: dict[str, Duration]) -> bool:
    """Revenue has no days where the orders have no amounts."""
    *counted, _ = durations.values()
    return all(one.days for one in counted) and not any(d.at_least for d in durations.values())


def _outcomes(proposer: Proposer, shoppers: Shoppers, period: Period, window: int) -> FloatArray:
    """Return rows of reminders, reorders, orders and revenue, as `reminder_lift` counts them.

    There is a column for each customer reminded, had reminders begun with the period.
    """
    forecasts, size = shoppers.forecasts, len(shoppers.ids)
    reorders = forecasts.customers.purchases.reorder_days.tolist()
    sent = [
        (owner, day, any(reorders[one.item] < day + window for one in named))
        for owner, day, named in replay(
            proposer, shoppers, proposer.proposals(shoppers, period), period
        )
    ]
    owners, days, were_followed = np.array(sent, np.int64).reshape(-1, 3).T
    counts = np.bincount(owners, None, size), np.bincount(owners, were_followed, size)
    np.minimum.at(first_days := np.full(size, period.last), owners, days)

    baskets = forecasts.histories.baskets
    buyers = owners_of(baskets.starts)
    later = baskets.days >= first_days[buyers]
    sales = [
        np.bincount(buyers, own, size) for own in (later, later * np.nan_to_num(baskets.totals))
    ]
    return np.array([*counts, *sales], np.float64)[:, counts[0] > 0]
