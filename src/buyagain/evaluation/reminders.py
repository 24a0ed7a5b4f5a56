"""Backtest the reminder list: fit before a period, and replay its days beside simpler rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from buyagain.days import to_date
from buyagain.evaluation.reminder_rules import (
    FIXED,
    OURS,
    WINDOW_DAYS,
    Purchases,
    best_delays,
    purchases_of,
)
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import FloatArray, IntArray, owners_of
from buyagain.progress import log
from buyagain.ranking.metrics import paired_difference
from buyagain.statistics.sums import PURCHASES
from buyagain.statistics.training_data import TrainingData, in_sample, known_on
from buyagain.timing import fit_timing
from buyagain.timing.reminding import COOLDOWN_DAYS, MAX_PRODUCTS, deliveries
from buyagain.timing.seasons import NO_PROMOTIONS
from buyagain.timing.series import NEVER

# The period is the last third of the history, within these bounds.
MIN_DAYS, MAX_DAYS = 2 * WINDOW_DAYS, 112
TESTED_PURCHASES = 500_000
# With fewer reorders than this, the methods cannot be told apart.
FEW_REORDERS = 30


class Result(NamedTuple):
    """One method's. The shares are at the number of messages that all methods have in common."""

    caught: float  # reorders with a reminder in the days before
    followed: float  # messages with a reorder in the days after
    # Left to itself, it sends so many, and catches this share.
    own_messages: int
    own_caught: float
    # The 95% interval of how much more of the reorders `remind` caught, paired by customer.
    lead_from: float
    lead_to: float


@dataclass
class ReminderEvaluation:
    cutoff: date
    days: int
    reorders: int
    messages: int
    methods: dict[str, Result]
    window: int = WINDOW_DAYS

    @property
    def rival(self) -> str:
        return max((n for n in self.methods if n != OURS), key=lambda n: self.methods[n].caught)

    @property
    def is_thin(self) -> bool:
        return self.reorders < FEW_REORDERS

    @property
    def title(self) -> str:
        ours, rival = self.methods[OURS], self.methods[self.rival]
        if self.is_thin:
            return "There are too few reorders to tell ways of reminding apart"
        if all(own.lead_from > 0 for name, own in self.methods.items() if name != OURS):
            return "buyagain’s reminders reach more reorders than any simple rule"
        if rival.caught > ours.caught:
            doubt = "" if rival.lead_to < 0 else ", which may be chance"
            return f"A simple rule reaches more reorders than buyagain’s reminders{doubt}"
        return "buyagain’s reminders do not clearly beat a simple rule"

    def verdict(self) -> str:
        rules = dict.fromkeys([FIXED, self.rival])
        others = " and ".join(f"{self.reached(name)} for “{name}”" for name in rules)
        return (
            f"{self.title}. With {self.messages:,} messages each, {OURS} reached "
            f"{self.reached(OURS)} of {self.reorders:,} reorders in the {self.window} days before, "
            f"against {others}."
        )

    def reached(self, method: str) -> str:
        """Return the share of reorders that a method caught, or their number if they are few."""
        share = self.methods[method].caught
        return str(round(share * self.reorders)) if self.is_thin else f"{share:.1%}"

    def to_dict(self) -> dict[str, Any]:
        methods = {name: result._asdict() for name, result in self.methods.items()}
        return vars(self) | {
            "cutoff": str(self.cutoff),
            "methods": methods,
            "verdict": self.verdict(),
        }


def evaluate_reminders(
    all_data: TrainingData, promotions: IntArray = NO_PROMOTIONS, days: int | None = None
) -> ReminderEvaluation | None:
    """Replay the last `days` for a sample of customers, as if all had consented."""
    end, first_day = all_data.day, int(all_data.sample.days.min())
    days = days or min(max((end - first_day) // 3, MIN_DAYS), MAX_DAYS)
    data = all_data.until(end - days)
    if data.day <= first_day:
        return None
    timing, statistics = fit_timing(data, promotions), data.statistics()
    share = TESTED_PURCHASES / all_data.statistics().column(PURCHASES).sum()
    delays = best_delays(data.sample, len(data.catalogue))

    def of_shard(shard: Shard) -> Purchases:
        known = known_on(shard.histories, end, data.settings)
        tested = np.flatnonzero(in_sample(known.keys, share))
        delivered = deliveries(shard, known, data.catalogue)[
            np.isin(owners_of(known.starts), tested)
        ]
        forecasts = timing.of(known.take(tested), statistics)
        return purchases_of(forecasts, delivered, delays, range(data.day, end))

    purchases = Purchases.joined(list(all_data.ledger.map(of_shard, "Backtesting reminders")))
    # The first days' reorders could have had no reminder, and the last days' messages no reorder.
    counted = (purchases.reorders >= data.day + WINDOW_DAYS) & (purchases.reorders < end)
    sent = {name: list(_messages(purchases, name, end)) for name in purchases.rules}
    budget = min(filter(None, map(len, sent.values())), default=0)
    if not counted.any() or not budget:
        log.info("Reminders were not tested: the last %d days hold too few reorders.", days)
        return None

    def shares(messages: list[_Message]) -> tuple[FloatArray, float]:
        """Return 1 for each counted reorder that was caught, and the share followed by one."""
        hits = [
            [n for n in one.items if 0 < purchases.reorders[n] - one.day <= WINDOW_DAYS]
            for one in messages
        ]
        judged = [
            bool(own)
            for own, one in zip(hits, messages, strict=True)
            if one.day < end - WINDOW_DAYS
        ]
        caught = np.zeros(len(counted))
        caught[[n for own in hits for n in own]] = 1
        return caught[counted], sum(judged) / max(len(judged), 1)

    cut = {name: shares(sorted(own, reverse=True)[:budget]) for name, own in sent.items()}
    methods = {}
    for name, (caught, followed) in cut.items():
        lead = paired_difference(cut[OURS][0] - caught, purchases.customers[counted])
        uncut = len(sent[name]), float(shares(sent[name])[0].mean())
        methods[name] = Result(float(caught.mean()), followed, *uncut, lead.low, lead.high)
    return ReminderEvaluation(to_date(data.day), days, int(counted.sum()), budget, methods)


class _Message(NamedTuple):
    priority: float
    lot: int  # breaks ties without favouring any day or customer
    day: int
    items: list[int]  # entries of the purchases


def _messages(purchases: Purchases, name: str, end: int) -> Iterator[_Message]:
    """Send one rule's reminders as `remind` would: with a cooldown, and a few products each."""
    first_days, bundled_from, priorities = purchases.rules[name]
    chosen = np.flatnonzero(first_days != NEVER)
    chosen = chosen[np.lexsort((-priorities[chosen], purchases.customers[chosen]))]
    firsts, joins, lasts = first_days.tolist(), bundled_from.tolist(), purchases.ends.tolist()
    for own in np.split(chosen, np.flatnonzero(np.diff(purchases.customers[chosen])) + 1):
        waiting, day = own.tolist(), -NEVER
        while due := [firsts[n] for n in waiting if lasts[n] >= max(day, firsts[n])]:
            day = max(day, min(due))
            if day >= end:
                break
            items = [n for n in waiting if joins[n] <= day <= lasts[n]]
            items = sorted(items, key=lambda n: firsts[n] > day)[:MAX_PRODUCTS]
            lot = hash((int(purchases.customers[items[0]]), day))
            yield _Message(float(priorities[items].sum()), lot, day, items)
            waiting, day = [n for n in waiting if n not in items], day + COOLDOWN_DAYS + 1
