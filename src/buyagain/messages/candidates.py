"""What each customer could be told, before anything is known of whom one may write to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from buyagain.ledger.shard import Shard
from buyagain.messages.kinds import KINDS
from buyagain.messages.kinds.kind import REASONS, Period, Proposals
from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.shoppers import Shoppers, map_shoppers
from buyagain.numeric.arrays import BoolArray, IntArray
from buyagain.ranking.rules import Rules
from buyagain.state.facts import Item
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.training_data import known_on
from buyagain.timing import Timing

Subject = TypeVar("Subject")

# Of someone's due products that are not worth a message, the last of these speaks for all.
PASSED_OVER = LeftOut.DURABLE, LeftOut.UNLIKELY, LeftOut.LAPSED


class Candidate(NamedTuple, Generic[Subject]):
    """An entry of `Proposals`. `item` is whatever the caller needs to know it by."""

    kind: str
    item: Subject
    chance: float
    due_from: int
    joins_from: int
    ends: int
    category: int
    reason: LeftOut | None


class Called(NamedTuple):
    """The customers who have something due, by id."""

    candidates: dict[str, list[Candidate[Item]]]
    passed_over: dict[str, LeftOut]  # why the others have no candidate


@dataclass
class Proposer:
    """Asks every kind of message, under a shop's policy and its rules for products."""

    statistics: ProductStatistics
    timing: Timing
    policy: Policy
    rules: Rules

    @cached_property
    def _allowed(self) -> BoolArray:
        return self.rules.allowed(self.statistics)

    def may_offer(self, customer: str, product: str) -> bool:
        number = self.statistics.catalogue.numbers.get(product)
        is_allowed = number is not None and bool(self._allowed[number])
        return is_allowed and product not in self.rules.hidden.get(customer, ())

    def offered(self, shoppers: Shoppers, rows: IntArray, products: IntArray) -> BoolArray:
        """As `may_offer`, for products that follow from some purchases."""
        offered, owners = self._allowed[products], shoppers.owners[rows]
        for owner, id in enumerate(shoppers.ids.to_pylist() if self.rules.hidden else ()):
            if hidden := self.rules.hidden.get(id):
                offered &= (owners != owner) | ~np.isin(
                    products, self.statistics.catalogue.known(hidden)
                )
        return offered

    def proposals(self, shoppers: Shoppers, period: Period) -> dict[str, Proposals]:
        found = {name: kind.propose(shoppers, self.policy, period) for name, kind in KINDS.items()}
        return {
            name: own.barring(~self.offered(shoppers, own.rows, own.products), LeftOut.UNAVAILABLE)
            for name, own in found.items()
        }

    def candidates(
        self, kind: str, found: Proposals, items: Iterable[Subject]
    ) -> Iterator[Candidate[Subject]]:
        categories = self.statistics.catalogue.categories[found.products]
        columns = found.chances, found.due_from, found.joins_from, found.ends, categories
        reasons = map(REASONS.__getitem__, found.reasons.tolist())
        return map(Candidate, repeat(kind), items, *(own.tolist() for own in columns), reasons)

    def on(self, day: int, shard: Shard) -> Called:
        """Return a shard's candidates. Purchases on the day itself count."""
        known = known_on(shard.histories, day + 1, self.statistics.settings, undo_returns=False)
        called = Called({}, {})
        for part in map_shoppers(
            lambda own: self._called(own, day), shard, known, self.timing, self.statistics
        ):
            called.candidates.update(part.candidates)
            called.passed_over.update(part.passed_over)
        return called

    def _called(self, shoppers: Shoppers, day: int) -> Called:
        ids, called = shoppers.ids.to_pylist(), Called({}, {})
        for name, found in self.proposals(shoppers, Period.today(day)).items():
            owners, is_due = shoppers.owners[found.rows], found.due_from <= day
            for why in PASSED_OVER:
                passed = np.unique(owners[is_due & (found.reasons == REASONS.index(why))])
                called.passed_over.update((ids[owner], why) for owner in passed.tolist())
            is_near = found.is_likely & (found.joins_from <= day)
            chosen = is_near & np.isin(owners, owners[is_due & is_near])
            found = found.take(chosen)
            candidates = self.candidates(name, found, KINDS[name].describe(shoppers, found, day))
            for owner, candidate in zip(owners[chosen].tolist(), candidates, strict=True):
                called.candidates.setdefault(ids[owner], []).append(candidate)
        for id in called.candidates:
            called.passed_over.pop(id, None)
        return called

    def composed(
        self, candidates: Iterable[Candidate[Subject]], day: int
    ) -> list[Candidate[Subject]]:
        """Return what a message on `day` would name: nothing, unless something is due."""
        named, taken = list[Candidate[Subject]](), Counter[int]()
        for one in in_order((c for c in candidates if not c.reason and c.joins_from <= day), day):
            if len(named) == self.policy.max_products or (not named and one.due_from > day):
                break
            is_full = one.category >= 0 and taken[one.category] == self.rules.per_category
            if not is_full and (not named or one.kind == named[0].kind):
                named.append(one)
                taken[one.category] += 1
        return named


def in_order(candidates: Iterable[Candidate[Subject]], day: int) -> list[Candidate[Subject]]:
    """Put the due first, and then the likeliest."""
    return sorted(candidates, key=lambda one: (one.due_from > day, -one.chance))
