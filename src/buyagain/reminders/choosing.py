"""Which of one shard's customers get a reminder today, and of what."""

import uuid
from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from buyagain.days import to_date
from buyagain.experiments.assignment import in_share
from buyagain.ledger.people import consent_of
from buyagain.ledger.shard import Shard
from buyagain.ranking.rules import Rules
from buyagain.recommender import Recommender
from buyagain.reminders.candidates import due_products, offer_test
from buyagain.reminders.policy import LeftOut, Policy
from buyagain.state.reminders import Item, Reminder, ReminderLog
from buyagain.timing import Timing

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
        timing: Timing,
        policy: Policy,
        rules: Rules,
        record: ReminderLog,
        contacts: pa.Table,
    ) -> None:
        self.statistics, self.catalogue = recommender.statistics, recommender.catalogue
        self.timing, self.policy, self.record, self.day = timing, policy, record, record.today
        self.may_offer = offer_test(rules, self.statistics)
        self.contacts = contacts
        self.left_out: Counter[LeftOut] = Counter()

    def entries(self, shard: Shard) -> Iterator[Entry]:
        found = due_products(shard, self.timing, self.statistics, self.policy, self.day)
        due, customers = found.candidates, shard.customers.to_pylist()
        kept = {row for row, name in enumerate(customers) if name in self.record.listed}
        rows = sorted(kept if self.record.is_closed else kept | due.keys())
        earlier = self.record.of(customers[row] for row in rows)
        if not self.record.is_closed:
            self.left_out.update(why for row, why in found.passed_over.items() if row not in kept)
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
            own = due.get(row, [])
            if listed:
                items = self._not_reordered(listed, shard, row, [one.item for one in own])
                excluded = excluded or (None if items else LeftOut.REORDERED)
            else:
                items = [one.item for one in own]
                excluded = excluded or self._cooldown(past)
            if excluded is None:
                told = {(i.product, i.last_day) for r in past if r is not listed for i in r.items}
                pressing = {one.item.product for one in own if one.is_due}
                barred = {one.item.product: one.exclusion for one in own}
                reasons = [
                    barred.get(item.product) or self._item_exclusion(customer, item, told)
                    for item in items
                ]
                items = [item for item, why in zip(items, reasons, strict=True) if why is None]
                # What is only nearly due makes no reminder by itself.
                is_called_for = items and (listed or items[0].product in pressing)
                excluded = None if is_called_for else reasons[0]
            if excluded:
                self.left_out[excluded] += 1
            elif listed:
                yield Entry(msgspec.structs.replace(listed, items=items), email, is_new=False)
            else:
                yield Entry(self._reminder(customer, items), email, is_new=True)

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

    def _cooldown(self, past: list[Reminder]) -> LeftOut | None:
        is_recent = any(abs(self.day - one.day) <= self.policy.cooldown_days for one in past)
        return LeftOut.COOLDOWN if is_recent else None

    def _item_exclusion(
        self, customer: str, item: Item, told: set[tuple[str, int]]
    ) -> LeftOut | None:
        if not self.may_offer(customer, item.product):
            return LeftOut.UNAVAILABLE
        return LeftOut.REMINDED if (item.product, item.last_day) in told else None

    def _reminder(self, customer: str, items: list[Item]) -> Reminder:
        id = str(uuid.uuid5(ID_NAMESPACE, f"{to_date(self.day)} {customer}"))
        held_out = in_share(HOLDOUT_SALT, customer, self.policy.holdout)
        return Reminder(id, customer, self.day, held_out, items[: self.policy.max_products])
