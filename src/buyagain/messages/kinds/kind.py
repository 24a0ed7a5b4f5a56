"""What a kind of message does: propose products to write about, and the days for that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.shoppers import Shoppers
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.state.facts import Item

# In arrays, a reason is its place here.
REASONS: tuple[LeftOut | None, ...] = (None, *LeftOut)


class Period(NamedTuple):
    """The days to propose for. A replay of the past sees only the purchases before each."""

    first: int
    last: int
    is_replay: bool = True

    @classmethod
    def today(cls, day: int) -> "Period":
        return cls(day, day, is_replay=False)


class Proposals(NamedTuple):
    """One entry for each product that a message could name."""

    rows: IntArray  # the purchase that it follows from
    products: IntArray
    runs_out: IntArray
    due_from: IntArray  # the first day on which it calls for a message
    joins_from: IntArray  # and on which it joins one that is going out anyway
    ends: IntArray  # the day of the purchase that made it needless, or NEVER
    chances: FloatArray
    is_likely: BoolArray  # enough to be worth a message at all
    reasons: IntArray  # why it must not be named, or 0

    def take(self, entries: IntArray | BoolArray) -> "Proposals":
        return Proposals._make(column[entries] for column in self)

    def barring(self, marked: BoolArray, reason: LeftOut) -> "Proposals":
        """Give the marked entries a reason, unless they have one."""
        is_new = marked & (self.reasons == 0)
        return self._replace(reasons=np.where(is_new, REASONS.index(reason), self.reasons))


class Kind(NamedTuple):
    name: str
    metric: str  # what Klaviyo calls its events
    propose: Callable[[Shoppers, Policy, Period], Proposals]
    describe: Callable[[Shoppers, Proposals, int], list[Item]]  # as a message on that day has them
