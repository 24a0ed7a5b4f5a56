"""The one gate: who gets a message today, of what, and why the others get none."""

import heapq
import uuid
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from buyagain.days import to_date
from buyagain.experiments.schedule import in_share
from buyagain.ledger.shard import Shard
from buyagain.messages.candidates import Candidate, Proposer, in_order
from buyagain.messages.policy import LeftOut
from buyagain.messages.recipients import Audience, Recipient
from buyagain.state.facts import Item, Message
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
    """Applies the policy to new candidates, and again to messages that were listed before."""

    def __init__(self, proposer: Proposer, audience: Audience, log: MessageLog) -> None:
        self.proposer, self.audience, self.log = proposer, audience, log
        self.policy, self.day = proposer.policy, log.today

    def decisions(self, shard: Shard) -> Iterator[Decision]:
        candidates, passed_over = self.proposer.on(self.day, shard)
        asked = set(self.log.open)
        if not self.log.is_closed:
            yield from (Decision(id, why) for id, why in passed_over.items() if id not in asked)
            asked.update(candidates)
        people = shard.people.filter(pc.is_in(shard.customers, pa.array(asked, pa.string())))
        earlier = self.log.of(people["customer"].to_pylist())
        for recipient in self.audience.of(people):
            id, own = recipient.customer, candidates.get(recipient.customer, [])
            listed = self.log.open.get(id)
            past = [one for one in earlier.get(id, []) if one != listed]
            if recipient.exclusion:
                yield Decision(id, recipient.exclusion)
            elif listed:
                yield self._again(recipient, listed, own, shard)
            else:
                yield self._anew(recipient, past, own)

    def _anew(
        self, recipient: Recipient, past: list[Message], candidates: list[Candidate[Item]]
    ) -> Decision:
        id, day, policy = recipient.customer, self.day, self.policy
        if any(max(day, one.day) < policy.next_day(min(day, one.day)) for one in past):
            return Decision(id, LeftOut.COOLDOWN)
        told = {(one.kind, item.product, item.last_day) for one in past for item in one.items}
        candidates = [
            one._replace(reason=one.reason or LeftOut.REMINDED)
            if (one.kind, one.item.product, one.item.last_day) in told
            else one
            for one in candidates
        ]
        if not (named := self.proposer.composed(candidates, day)):
            return Decision(id, in_order(candidates, day)[0].reason)
        name = str(uuid.uuid5(ID_NAMESPACE, f"{to_date(day)} {id}"))
        held_out = in_share(HOLDOUT_SALT, id, policy.holdout)
        message = Message(name, id, day, held_out, [one.item for one in named], named[0].kind)
        return _listing(message, recipient, is_new=True)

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
            return reasons.get(item.product)

        if not (items := [item for item in listed.items if not reason(item)]):
            return Decision(id, reason(listed.items[0]))
        return _listing(replace(listed, items=items), recipient, is_new=False)


def _listing(message: Message, recipient: Recipient, is_new: bool) -> Decision:
    reason = LeftOut.HELD_OUT if message.held_out else None
    return Decision(message.customer, reason, message, recipient, is_new)


def within_limit(decisions: list[Decision], limit: int | None) -> list[Decision]:
    """Keep those listed before, and the likeliest. The held out must pass the same bar."""

    def priority(one: Decision) -> tuple[bool, float, str]:
        assert one.message is not None
        return not one.is_new, one.message.items[0].probability, one.message.id

    best = heapq.nlargest(limit or 0, (priority(one) for one in decisions if not one.reason))
    if len(best) != limit:
        return decisions
    return [
        Decision(one.customer, LeftOut.OVER_LIMIT)
        if one.is_new and priority(one) < best[-1]
        else one
        for one in decisions
    ]
