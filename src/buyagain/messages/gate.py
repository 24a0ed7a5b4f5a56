"""The one gate: who gets a message today, of what, and why the others get none."""

import heapq
import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from buyagain.experiments.schedule import in_share
from buyagain.ledger.shard import Shard
from buyagain.messages.candidates import PASSED_OVER, Candidate, Proposer, in_order
from buyagain.messages.policy import LeftOut
from buyagain.messages.recipients import Audience, Recipient
from buyagain.numeric.arrays import owners_of
from buyagain.state.facts import Fate, Item, Message
from buyagain.state.messages import MessageLog

HOLDOUT_SALT = "reminders"
ID_NAMESPACE = uuid.UUID("5f0b6c0e-6f0c-4d0a-9d53-7c1f3b1d8a42")


class Decision(NamedTuple):
    """What becomes of a customer who has something due. Without a reason, they are listed."""

    customer: str
    reason: LeftOut | None
    message: Message | None = None  # the held out have one too, which is only recorded
    recipient: Recipient | None = None
    is_new: bool = False


class Gate:
    """Applies the policy to new candidates, and again to messages that were listed before.

    If the day `is_by_clock`, someone with an order after it shows that the clock may be slow.
    """

    def __init__(
        self, proposer: Proposer, audience: Audience, log: MessageLog, is_by_clock: bool
    ) -> None:
        self.proposer, self.audience, self.log = proposer, audience, log
        self.policy, self.day, self.is_by_clock = proposer.policy, log.today, is_by_clock

    def decisions(self, shards: Iterable[Shard]) -> list[Decision]:
        """Decide for everyone who has something due. An address gets one message at most."""
        found, best = [one for shard in shards for one in self._of_shard(shard)], {}
        for one in sorted((one for one in found if one.message), key=_priority):
            best[one.recipient and one.recipient.address] = one
        return [
            Decision(one.customer, LeftOut.COOLDOWN)
            if one.recipient and best[one.recipient.address] is not one
            else one
            for one in found
        ]

    def _of_shard(self, shard: Shard) -> Iterator[Decision]:
        candidates, passed_over = self.proposer.on(self.day, shard)
        asked = set(self.log.open)
        if not self.log.is_closed:
            yield from (Decision(id, why) for id, why in passed_over.items() if id not in asked)
            asked.update(candidates)
        ids, histories = shard.customers, shard.histories
        later = owners_of(histories.starts)[(histories.days > self.day) & self.is_by_clock]
        ordered_later = set(ids.take(later).to_pylist())
        recipients = list(
            self.audience.of(ids.filter(pc.is_in(ids, pa.array(asked, pa.string()))).to_pylist())
        )
        moved_from = self.audience.moved_from
        earlier = self.log.of(
            name
            for one in recipients
            for name in (one.address, *one.ids, *moved_from.get(one.address, ()))
        )
        for one in recipients:
            if why := one.exclusion or (
                LeftOut.REORDERED if one.customer in ordered_later else None
            ):
                yield Decision(one.customer, why)
                continue
            past = {
                (m.day, m.customer): m
                for name in {one.address, *one.ids}
                for m in earlier.get(name, ())
            }
            # An attempt or a lost message may have come here before its customer moved away.
            strays = [m for id in moved_from.get(one.address, ()) for m in earlier.get(id, ())]
            due = candidates.get(one.customer, [])
            yield self._decided(one, [past[key] for key in sorted(past)], strays, due, shard)

    def _decided(
        self,
        recipient: Recipient,
        past: list[Message],
        strays: list[Message],
        candidates: list[Candidate[Item]],
        shard: Shard,
    ) -> Decision:
        id, day = recipient.customer, self.day
        listed = self.log.open.get(id) or self._revived(recipient, past, candidates)
        others = (one.day for one in past + strays if one != listed and one.outcome != Fate.OWED)
        if not self.log.is_closed and any(
            max(day, on) < self.policy.next_day(min(day, on)) for on in others
        ):
            return Decision(id, LeftOut.COOLDOWN)
        if listed:
            again = (
                listed
                if id in self.log.open
                else replace(listed, outcome=Fate.ATTEMPTED, failures=0)
            )
            return self._again(recipient, again, candidates, shard)
        told = {
            (one.kind, item.product, item.last_day): LeftOut.ASSUMED
            if one.outcome == Fate.ASSUMED
            else LeftOut.REMINDED
            for one in past
            for item in one.items
        }
        candidates = [
            one._replace(
                reason=one.reason or told.get((one.kind, one.item.product, one.item.last_day))
            )
            for one in candidates
        ]
        if not (named := self.proposer.composed(candidates, day)):
            return Decision(id, in_order(candidates, day)[0].reason)
        # The first id to be written to decides for the address, so a new id changes nothing.
        held_out = in_share(HOLDOUT_SALT, past[0].customer if past else id, self.policy.holdout)
        items, kind = [one.item for one in named], named[0].kind
        return _listing(
            Message(message_id(kind, id, items), id, day, held_out, items, kind),
            recipient,
            is_new=True,
        )

    def _revived(
        self, recipient: Recipient, past: list[Message], candidates: list[Candidate[Item]]
    ) -> Message | None:
        """Return a message that may never have arrived and is wanted again. It keeps its id."""
        due = {
            (c.item.product, c.item.last_day)
            for c in candidates
            if not c.reason and c.due_from <= self.day
        }
        for one in past:
            was_misaddressed = one.outcome == Fate.REJECTED and one.address not in (
                None,
                recipient.address,
            )
            is_wanted = one.customer == recipient.customer and due & {
                (i.product, i.last_day) for i in one.items
            }
            if is_wanted and (one.outcome == Fate.GIVEN_UP or was_misaddressed):
                return one
        return None

    def _again(
        self, recipient: Recipient, listed: Message, due: list[Candidate[Item]], shard: Shard
    ) -> Decision:
        """Drop what has been bought since, itself or by way of a substitute, or is barred now."""
        id, row = recipient.customer, shard.row_of(recipient.customer) or 0
        pairs = shard.histories.part(row, row + 1).pairs
        ids = self.proposer.statistics.catalogue.values("product")
        last = {ids[n]: day for n, day in zip(pairs.products, pairs.last.tolist(), strict=True)}
        has_shopped = max(last.values(), default=0) >= listed.day
        reasons = {one.item.product: one.reason for one in due if one.kind == listed.kind}

        def reason(item: Item) -> LeftOut | None:
            is_replaced = has_shopped and item.product not in reasons
            if is_replaced or last.get(item.product) != item.last_day:
                return LeftOut.REORDERED
            if not self.proposer.may_offer(id, item.product):
                return LeftOut.UNAVAILABLE
            # It was worth a message when it was listed, and an outage does not change that.
            why = reasons.get(item.product)
            return None if why in PASSED_OVER else why

        if not (items := [item for item in listed.items if not reason(item)]):
            return Decision(id, reason(listed.items[0]))
        return _listing(replace(listed, items=items), recipient, is_new=False)


def message_id(kind: str, customer: str, items: list[Item]) -> str:
    """Name a message after the purchase that runs out first, whatever the day and the folder.

    Of that order's products the first by id stands for all, as a refit may change their turn.
    """
    bought = min(items, key=lambda item: (item.runs_out, item.last_day)).last_day
    product = min(item.product for item in items if item.last_day == bought)
    return str(uuid.uuid5(ID_NAMESPACE, "\0".join([kind, customer, product, str(bought)])))


def _listing(message: Message, recipient: Recipient, is_new: bool) -> Decision:
    reason = LeftOut.HELD_OUT if message.held_out else None
    return Decision(
        message.customer, reason, replace(message, address=recipient.address), recipient, is_new
    )


def _priority(one: Decision) -> tuple[bool, float, str]:
    assert one.message is not None
    return not one.is_new, one.message.items[0].probability, one.message.id


def within_limit(decisions: list[Decision], limit: int | None) -> list[Decision]:
    """Keep those listed before, and the likeliest. The held out must pass the same bar."""
    best = heapq.nlargest(limit or 0, (_priority(one) for one in decisions if not one.reason))
    if len(best) != limit:
        return decisions
    return [
        Decision(one.customer, LeftOut.OVER_LIMIT)
        if one.is_new and _priority(one) < best[-1]
        else one
        for one in decisions
    ]
