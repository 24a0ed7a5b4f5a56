"""Replay past days under a policy, as if everyone had consented. Nothing is recorded or sent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from buyagain.messages.candidates import Candidate, Proposer
from buyagain.messages.kinds.kind import Period, Proposals
from buyagain.messages.shoppers import Shoppers


class Replayed(NamedTuple):
    """A message that would have gone out. Each candidate's `item` is the row of its purchase."""

    owner: int
    day: int
    named: list[Candidate[int]]


def replay(
    proposer: Proposer, shoppers: Shoppers, proposals: Mapping[str, Proposals], period: Period
) -> Iterator[Replayed]:
    """Yield each customer's messages, had the first gone out when the period began."""
    by_owner = defaultdict[int, list[Candidate[int]]](list)
    for kind, found in proposals.items():
        is_open = (found.joins_from <= period.last) & (found.ends >= period.first)
        found = found.take(is_open & (found.reasons == 0))
        candidates = proposer.candidates(kind, found, found.rows.tolist())
        for owner, candidate in zip(shoppers.owners[found.rows].tolist(), candidates, strict=True):
            by_owner[owner].append(candidate)

    for owner, waiting in by_owner.items():
        day = period.first
        while due := [one.due_from for one in waiting if one.ends >= max(day, one.due_from)]:
            if (day := max(day, min(due))) > period.last:
                break
            waiting = [one for one in waiting if one.ends >= day]
            yield Replayed(owner, day, named := proposer.composed(waiting, day))
            for one in named:
                waiting.remove(one)
            day = proposer.policy.next_day(day)
