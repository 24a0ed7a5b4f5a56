"""What a fit may see: product statistics from all customers, and a sample of their histories."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa

from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.ledger.ledger import Ledger
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.numeric.parallel import thread_count, thread_map
from buyagain.settings import Settings
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import PURCHASES, add_sums, empty_sums

SAMPLE_PURCHASES = 2_500_000
# Each mode and the due dates replay the same cutoffs, and each cutoff reads the whole ledger.
# So their sums are cached, in memory that follows the size of the ledger.
KEPT_SUMS_BYTES = 256 << 20
KEPT_BYTES_PER_LINE = 16


def known_on(
    histories: Histories, day: int, settings: Settings, *, undo_returns: bool = True
) -> Histories:
    """Return the purchases before `day`, within the look-back window.

    A replay of the past undoes the returns that came later. An answer for now does not: the newest
    return may well be later than the newest purchase.
    """
    known = histories.before(day) if undo_returns else histories.where(histories.days < day)
    return known.since(day - settings.lookback_days) if settings.lookback_days else known


def in_sample(keys: IntArray, share: float) -> BoolArray:
    """Choose customers by the low bits of their hash, since the high ones choose their shard."""
    return (keys & 0xFFFFF) < share * 0x100000


@dataclass
class TrainingData:
    """The ledger up to the cutoff `day`. Nothing on or after it can be reached through this."""

    ledger: Ledger
    catalogue: Catalogue
    day: int
    settings: Settings = field(default_factory=Settings)
    # Given customers' keys, marks those whom a backtest keeps out of training.
    held_out: Callable[[IntArray], BoolArray] | None = None
    _kept_sums: dict[int, FloatArray] = field(default_factory=dict, init=False, repr=False)

    def until(self, day: int) -> "TrainingData":
        return replace(self, day=min(day, self.day))

    def statistics(self, day: int | None = None) -> ProductStatistics:
        """Return the statistics as of an earlier cutoff, or as of this one."""
        if day is None or day == self.day:
            return self._current
        assert day < self.day, "statistics from after the cutoff were asked for"
        sums = self._kept_sums[day] if day in self._kept_sums else self.sums(day)
        budget = min(KEPT_SUMS_BYTES, KEPT_BYTES_PER_LINE * self.ledger.line_count)
        if (len(self._kept_sums) + 1) * sums.nbytes <= budget:
            self._kept_sums[day] = sums
        return ProductStatistics(day, sums, self.catalogue, self.settings)

    @cached_property
    def _current(self) -> ProductStatistics:
        return ProductStatistics(self.day, self.sums(self.day), self.catalogue, self.settings)

    @cached_property
    def sample(self) -> Histories:
        """Customers with purchases: all of them, or as many as bring about SAMPLE_PURCHASES."""
        pa.default_memory_pool().release_unused()  # learning cannot use what Arrow holds back
        purchases = self._current.column(PURCHASES).sum()
        sample = Histories.joined(self.sample_parts(SAMPLE_PURCHASES / max(purchases, 1)))
        # In the order of their hash, however many shards there are.
        return sample.take(np.argsort(sample.keys, kind="stable"))

    def sums(self, day: int) -> FloatArray:
        """Add up all shards. This and `sample_parts` are all that another engine replaces."""
        threads = min(thread_count(), len(self.ledger))

        def add_every_nth(first: int) -> FloatArray:
            sums = empty_sums(len(self.catalogue))
            for index in range(first, len(self.ledger), threads):
                add_sums(sums, self._known_on(self._training(index), day), day)
            return sums

        return reduce(lambda a, b: np.add(a, b, out=a), thread_map(add_every_nth, range(threads)))

    def sample_parts(self, share: float) -> list[Histories]:
        def part(index: int) -> Histories:
            histories = self._training(index)
            chosen = histories.take(np.flatnonzero(in_sample(histories.keys, share)))
            known = self._known_on(chosen, self.day)
            return known.take(np.flatnonzero(np.diff(known.starts)))

        return list(thread_map(part, range(len(self.ledger))))

    def _known_on(self, histories: Histories, day: int) -> Histories:
        return known_on(histories, day, self.settings, undo_returns=day <= self.ledger.last_day)

    def _training(self, index: int) -> Histories:
        histories = self.ledger.shard(index).histories
        if self.held_out is None:
            return histories
        return histories.take(np.flatnonzero(~self.held_out(histories.keys)))
