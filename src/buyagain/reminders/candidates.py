"""The products that are due on a day, before anything is known of whom one may write to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import BoolArray, owners_of
from buyagain.numeric.parallel import thread_map
from buyagain.ranking.rules import Rules
from buyagain.recommender.answering.batches import CUSTOMERS_PER_BATCH, PURCHASES_PER_BATCH
from buyagain.recommender.answering.lists import facts, reason
from buyagain.reminders.policy import LeftOut, Policy
from buyagain.state.reminders import Item
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import known_on
from buyagain.timing import Timing
from buyagain.timing.reminding import (
    MIN_PROBABILITY,
    bundling_days,
    deliveries,
    is_subscribed,
    is_well_overdue,
    reminder_days,
)


class Candidate(NamedTuple):
    item: Item
    exclusion: LeftOut | None
    is_due: bool  # or else due so soon that it joins a reminder of another product


@dataclass
class DueProducts:
    """Both are by the customer's row in the shard. The due come first, then the likeliest."""

    candidates: dict[int, list[Candidate]] = field(default_factory=dict)
    # Why those who have a product due have no candidate.
    passed_over: dict[int, LeftOut] = field(default_factory=dict)


def offer_test(rules: Rules, statistics: ProductStatistics) -> Callable[[str, str], bool]:
    """Return a test of whether a customer may be offered a product: on sale, and not hidden."""
    allowed, numbers = rules.allowed(statistics), statistics.catalogue.numbers
    return lambda customer, product: (
        bool(allowed[numbers[product]]) and product not in rules.hidden.get(customer, ())
    )


def due_products(
    shard: Shard, timing: Timing, statistics: ProductStatistics, policy: Policy, day: int
) -> DueProducts:
    histories = known_on(shard.histories, day + 1, statistics.settings, undo_returns=False)
    delivered, found = deliveries(shard, histories, statistics.catalogue), DueProducts()

    def of_run(run: tuple[int, int]) -> DueProducts:
        rows = slice(histories.starts[run[0]], histories.starts[run[1]])
        return _due_in(histories.part(*run), delivered[rows], timing, statistics, policy, day)

    runs = histories.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH)
    for (first, _), part in zip(runs, thread_map(of_run, runs), strict=True):
        found.candidates.update({first + row: own for row, own in part.candidates.items()})
        found.passed_over.update({first + row: why for row, why in part.passed_over.items()})
    return found


def _due_in(
    histories: Histories,
    delivered: BoolArray,
    timing: Timing,
    statistics: ProductStatistics,
    policy: Policy,
    day: int,
) -> DueProducts:
    forecasts, pairs, found = timing.of(histories, statistics), histories.pairs, DueProducts()
    due, owners = forecasts.due(day), owners_of(pairs.starts)
    # Someone who has changed to a substitute hears of that, when it runs out.
    is_due = (reminder_days(pairs.last, due.runs_out, policy.lead_days) <= day) & ~due.substituted
    is_likely = due.horizon_probability >= MIN_PROBABILITY
    if policy.min_probability is not None:
        is_likely = due.probability >= policy.min_probability

    outlook, has_lapsed = forecasts.outlook(day), np.zeros(len(histories), bool)
    has_lapsed[outlook.customers] = outlook.lapse_risk > policy.max_lapse_risk
    # Where most people order once, a first-time buyer's risk is high from the start. It only
    # counts against them once they have been out of the product for a while.
    is_lost = has_lapsed[owners] & is_well_overdue(pairs.last, due.runs_out, day)
    for why, applies in (
        (LeftOut.DURABLE, True),
        (LeftOut.UNLIKELY, ~due.durable),
        (LeftOut.LAPSED, is_lost & ~due.durable),
    ):
        found.passed_over.update(dict.fromkeys(np.unique(owners[is_due & applies]).tolist(), why))

    is_worthwhile, has_one_due = is_likely & ~due.durable, np.zeros(len(histories), bool)
    has_one_due[owners[is_due & is_worthwhile]] = True
    is_near = (bundling_days(pairs.last, due.runs_out, policy.lead_days) <= day) & ~due.substituted
    chosen = np.flatnonzero(is_near & is_worthwhile & has_one_due[owners])
    chosen = chosen[np.lexsort((-due.probability[chosen], ~is_due[chosen]))]
    ids, has_deliveries = statistics.catalogue.values("product"), delivered.any()
    known = facts(due.products[chosen], chosen, histories, statistics, day).tolist()
    for pair, why in zip(chosen.tolist(), known, strict=True):
        row, exclusion = int(pairs.rows[pair + 1]) - 1, LeftOut.LAPSED if is_lost[pair] else None
        if has_deliveries and is_subscribed(forecasts.customers, delivered, row, day):
            exclusion = exclusion or LeftOut.SUBSCRIBED
        item = Item(
            ids[due.products[pair]],
            round(float(due.probability[pair]), 4),
            int(due.runs_out[pair]),
            int(pairs.last[pair]),
            max(round(float(histories.quantities[row])), 1),
            reason(*why),
        )
        found.candidates.setdefault(int(owners[pair]), []).append(
            Candidate(item, exclusion, is_due[pair])
        )
        found.passed_over.pop(int(owners[pair]), None)
    return found
