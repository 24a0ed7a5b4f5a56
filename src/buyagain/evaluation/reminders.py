"""Backtest the reminder list: fit before a period, and replay its days beside simpler rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from buyagain.days import to_date
from buyagain.evaluation import reminder_rules
from buyagain.evaluation.reminder_rules import DESCRIPTIONS, FIXED, OURS, WINDOW_DAYS
from buyagain.messages.candidates import Proposer
from buyagain.messages.kinds import refill
from buyagain.messages.kinds.kind import Period, Proposals
from buyagain.messages.policy import DEFAULT_POLICY
from buyagain.messages.replay import replay
from buyagain.messages.shoppers import Shoppers, map_shoppers
from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.progress import log, track
from buyagain.ranking.metrics import paired_difference
from buyagain.ranking.rules import Rules
from buyagain.statistics.sums import PURCHASES
from buyagain.statistics.training_data import TrainingData, in_sample, known_on
from buyagain.timing import fit_timing
from buyagain.timing.seasons import NO_PROMOTIONS
from buyagain.timing.series import NEVER

# The period is the last third of the history, within these bounds.
MIN_DAYS, MAX_DAYS = 2 * WINDOW_DAYS, 112
TESTED_PURCHASES = 500_000
# With fewer reorders than this, the methods cannot be told apart.
FEW_REORDERS = 30
# A customer's hash and id, and the row of the purchase that they followed up.
_Reorder = tuple[int, str, int]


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
    delays = reminder_rules.best_delays(data.sample, len(data.catalogue))

    period = Period(data.day, end - 1)
    # Stock is ignored, since only today's is known.
    proposer = Proposer(
        statistics, timing, DEFAULT_POLICY, Rules(available=data.catalogue.values("product"))
    )
    work, parts = partial(_replayed, proposer, delays, period), list[_Part]()
    for shard in track(all_data.ledger.shards(), "Backtesting reminders", len(all_data.ledger)):
        known = known_on(shard.histories, end, data.settings)
        parts += map_shoppers(work, shard, known, timing, statistics, in_sample(known.keys, share))
    sent = {name: [m for part in parts for m in part.messages[name]] for name in DESCRIPTIONS}
    counted = [reorder for part in parts for reorder in part.reorders]
    budget = min(filter(None, map(len, sent.values())), default=0)
    if not counted or not budget:
        log.info("Reminders were not tested: the last %d days hold too few reorders.", days)
        return None

    def shares(messages: list[_Message]) -> tuple[FloatArray, float]:
        """Return 1 for each counted reorder that was caught, and the share followed by one."""
        reached = {reorder for one in messages for reorder in one.reached}
        judged = [bool(one.reached) for one in messages if one.day < end - WINDOW_DAYS]
        caught = np.array([reorder in reached for reorder in counted], np.float64)
        return caught, sum(judged) / max(len(judged), 1)

    cut = {name: shares(sorted(own, reverse=True)[:budget]) for name, own in sent.items()}
    methods = {}
    for name, (caught, followed) in cut.items():
        lead = paired_difference(cut[OURS][0] - caught, np.array([key for key, *_ in counted]))
        uncut = len(sent[name]), float(shares(sent[name])[0].mean())
        methods[name] = Result(float(caught.mean()), followed, *uncut, lead.low, lead.high)
    return ReminderEvaluation(to_date(data.day), days, len(counted), budget, methods)


class _Message(NamedTuple):
    priority: float
    lot: int  # breaks ties without favouring any day or customer
    day: int
    reached: list[_Reorder]


class _Part(NamedTuple):
    """Some customers' reorders that count, and their messages under each rule."""

    reorders: list[_Reorder]
    messages: dict[str, list[_Message]]


def _replayed(proposer: Proposer, delays: IntArray, period: Period, shoppers: Shoppers) -> _Part:
    series, ids = shoppers.forecasts.customers.purchases, shoppers.ids.to_pylist()
    is_scheduled = shoppers.delivered | shoppers.delivered[series.following]
    reorders = np.where(is_scheduled, NEVER, series.following_days)
    keys = shoppers.forecasts.histories.keys.tolist()

    def messages(proposals: dict[str, Proposals]) -> Iterator[_Message]:
        # What was due before the period would have been sent then.
        fresh = {kind: own.take(own.due_from >= period.first) for kind, own in proposals.items()}
        for owner, day, named in replay(proposer, shoppers, fresh, period):
            rows = [one.item for one in named if 0 < reorders[one.item] - day <= WINDOW_DAYS]
            reached = [(keys[owner], ids[owner], row) for row in rows]
            yield _Message(sum(one.chance for one in named), hash((keys[owner], day)), day, reached)

    rules = {
        name: {refill.KIND.name: own}
        for name, own in reminder_rules.simple_rules(shoppers, delays, period).items()
    }
    rules[OURS] = proposer.proposals(shoppers, period)
    # The first days' reorders could have had no reminder.
    counted = np.flatnonzero((reorders >= period.first + WINDOW_DAYS) & (reorders <= period.last))
    owners = zip(shoppers.owners[counted].tolist(), counted.tolist(), strict=True)
    return _Part(
        [(keys[owner], ids[owner], row) for owner, row in owners],
        {name: list(messages(own)) for name, own in rules.items()},
    )
