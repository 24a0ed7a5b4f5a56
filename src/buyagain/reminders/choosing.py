"""Which of one shard's customers get a reminder today, and of what."""

import uuid
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import owners_of
from buyagain.days import to_date
from buyagain.ledger.people import consent_of
from buyagain.ledger.records import day_numbers
from buyagain.ledger.shard import Shard
from buyagain.parallel import thread_map
from buyagain.ranking.rules import Rules
from buyagain.recommender import Recommender
from buyagain.recommender.batches import CUSTOMERS_PER_BATCH, PURCHASES_PER_BATCH
from buyagain.recommender.lists import facts, reason
from buyagain.reminders.policy import LeftOut, Policy
from buyagain.state.reminders import Item, Reminder, ReminderLog
from buyagain.statistics.assignment import in_share
from buyagain.statistics.training_data import known_on

if TYPE_CHECKING:
    from buyagain.timing import Timing

WITHIN_DAYS = 28
# Someone whose subscription brought the product this recently before their last purchase of it
# is taken to be a subscriber still, who bought an extra one.
SUBSCRIPTION_DAYS = 90
HOLDOUT_SALT = "reminders"
ID_NAMESPACE = uuid.UUID("5f0b6c0e-6f0c-4d0a-9d53-7c1f3b1d8a42")


class Entry(msgspec.Struct, array_like=True):
    reminder: Reminder
    email: str | None
    is_new: bool


class ReminderSelector:
    """Applies the policy to new candidates, and again to reminders that were listed before."""

    def __init__(
        self,
        recommender: Recommender,
        timing: "Timing",
        policy: Policy,
        rules: Rules,
        record: ReminderLog,
        contacts: pa.Table,
    ) -> None:
        self.statistics, self.catalogue = recommender.statistics, recommender.catalogue
        self.timing, self.policy, self.record, self.day = timing, policy, record, record.today
        self.allowed, self.hidden = rules.allowed(self.catalogue), rules.hidden
        self.contacts = contacts
        self.left_out: Counter[LeftOut] = Counter()

    def entries(self, shard: Shard) -> Iterator[Entry]:
        due, lapsed = self._due(shard)
        customers = shard.customers.to_pylist()
        kept = {row for row, name in enumerate(customers) if name in self.record.listed}
        rows = sorted(kept if self.record.is_closed else kept | due.keys())
        earlier = self.record.of(customers[row] for row in rows)
        subscribed = _subscriptions(shard)
        people = shard.people.take(np.array(rows, np.int64))
        people = consent_of(people, self.contacts).append_column("email", people["email"])
        for row, person in zip(rows, people.to_pylist(), strict=True):
            customer = customers[row]
            email = person["email"] or (customer if "@" in customer else None)
            past = earlier.get(customer, [])
            listed = next((one for one in past if self.record.is_open(one)), None)
            excluded = self.policy.exclusion(
                customer, email, person["consent"], person["unsubscribed"]
            )
            if listed:
                items = self._not_reordered(listed, shard, row, due.get(row, []))
                excluded = excluded or (None if items else LeftOut.REORDERED)
            else:
                items = due[row]
                excluded = excluded or self._is_the_wrong_time(row in lapsed, past)
            if excluded is None:
                told = {(i.product, i.last_day) for r in past if r is not listed for i in r.items}
                reasons = [self._item_exclusion(customer, item, subscribed, told) for item in items]
                items = [item for item, why in zip(items, reasons, strict=True) if why is None]
                excluded = None if items else reasons[0]
            if excluded:
                self.left_out[excluded] += 1
            elif listed:
                yield Entry(msgspec.structs.replace(listed, items=items), email, is_new=False)
            else:
                yield Entry(self._reminder(customer, items), email, is_new=True)

    def _due(self, shard: Shard) -> tuple[dict[int, list[Item]], set[int]]:
        """Return the products due, likeliest first, by customer's row, and the lapsed rows."""
        histories = known_on(
            shard.histories, self.day + 1, self.statistics.settings, undo_returns=False
        )
        policy, day, ids = self.policy, self.day, self.catalogue.values("product")

        def score(run: tuple[int, int]) -> tuple[list[tuple[int, Item]], list[int]]:
            part = histories.part(*run)
            due = self.timing.due(
                part, self.statistics, day, WITHIN_DAYS, min_probability=policy.min_probability
            )
            chosen = np.flatnonzero(
                (due.runs_out <= day + policy.lead_days)
                # Someone who has changed to a substitute hears of that, when it runs out.
                & ~(due.substituted | due.durable)
                # A week's notice would otherwise call a weekly purchase due on the day it was made.
                & (day - due.last >= np.maximum(due.runs_out - day, 1))
            )
            owners, products = owners_of(due.starts)[chosen], due.products[chosen]
            pairs, pair = part.pairs, due.pairs[chosen]
            last = pairs.last[pair]
            quantities = np.maximum(part.quantities[pairs.rows[pair + 1] - 1].round(), 1)
            known = facts(products, pair, part, self.statistics, day)
            columns = owners, products, due.runs_out[chosen], last, quantities, known
            rows = np.column_stack(columns).astype(np.int64).tolist()
            items = [
                (run[0] + row, Item(ids[n], p, out, bought, units, reason(*why)))
                for (row, n, out, bought, units, *why), p in zip(
                    rows, due.probability[chosen].astype(float).round(4).tolist(), strict=True
                )
            ]
            risks = self.timing.outlook(part, day).lapse_risk
            return items, (run[0] + np.flatnonzero(risks > policy.max_lapse_risk)).tolist()

        due: dict[int, list[Item]] = {}
        lapsed: set[int] = set()
        for items, gone in thread_map(
            score, histories.runs(PURCHASES_PER_BATCH, CUSTOMERS_PER_BATCH)
        ):
            lapsed.update(gone)
            for row, item in items:
                due.setdefault(row, []).append(item)
        return due, lapsed

    def _not_reordered(
        self, listed: Reminder, shard: Shard, row: int, due: list[Item]
    ) -> list[Item]:
        """Drop what has been bought since, itself or by way of a substitute."""
        pairs, ids = shard.histories.part(row, row + 1).pairs, self.catalogue.values("product")
        last = {ids[n]: day for n, day in zip(pairs.products, pairs.last.tolist(), strict=True)}
        has_shopped = max(last.values(), default=0) >= listed.day
        still_due = {item.product for item in due}
        return [
            item
            for item in listed.items
            if last.get(item.product) == item.last_day
            and (item.product in still_due or not has_shopped)
        ]

    def _is_the_wrong_time(self, has_lapsed: bool, past: list[Reminder]) -> LeftOut | None:
        if any(abs(self.day - one.day) <= self.policy.cooldown_days for one in past):
            return LeftOut.COOLDOWN
        return LeftOut.LAPSED if has_lapsed else None

    def _item_exclusion(
        self,
        customer: str,
        item: Item,
        subscribed: dict[tuple[str, str], int],
        told: set[tuple[str, int]],
    ) -> LeftOut | None:
        delivered = subscribed.get((customer, item.product))
        if delivered is not None and item.last_day - delivered <= SUBSCRIPTION_DAYS:
            return LeftOut.SUBSCRIBED
        is_hidden = item.product in self.hidden.get(customer, ())
        if is_hidden or not self.allowed[self.catalogue.numbers[item.product]]:
            return LeftOut.UNAVAILABLE
        return LeftOut.REMINDED if (item.product, item.last_day) in told else None

    def _reminder(self, customer: str, items: list[Item]) -> Reminder:
        id = str(uuid.uuid5(ID_NAMESPACE, f"{to_date(self.day)} {customer}"))
        held_out = in_share(HOLDOUT_SALT, customer, self.policy.holdout)
        return Reminder(id, customer, self.day, held_out, items[: self.policy.max_products])


def _subscriptions(shard: Shard) -> dict[tuple[str, str], int]:
    """Return the last day on which a subscription brought a customer a product."""
    lines = shard.lines
    if "subscription" not in lines.column_names:
        return {}
    lines = lines.filter(pc.field("subscription")).sort_by("date")
    pairs = zip(lines["customer"].to_pylist(), lines["product"].to_pylist(), strict=True)
    return dict(zip(pairs, day_numbers(lines["date"]).tolist(), strict=True))
