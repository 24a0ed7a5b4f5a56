"""The customers to answer for, in batches that threads share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from buyagain.ledger.histories import Histories
from buyagain.ledger.shard import Shard
from buyagain.numeric.parallel import thread_map
from buyagain.progress import track
from buyagain.settings import Settings
from buyagain.statistics.training_data import known_on

Result = TypeVar("Result")
Customers: TypeAlias = str | int | Iterable[str | int] | None
Group: TypeAlias = tuple[pa.StringArray, Histories]
BULK = 800_000, 16_384  # purchases and customers


@dataclass
class CustomerBatches:
    """Groups of customers' ids with their histories from before `day`."""

    day: int
    groups: Iterable[Group]
    count: int  # of groups
    ids: list[str] | None = None  # unless it is everyone

    def map(
        self, work: Callable[[pa.StringArray, Histories], Result], label: str, light: bool = False
    ) -> Iterator[Result]:
        """Yield work(ids, histories) for a few customers at a time, in order, using threads.

        `light` work needs little memory and is so quick that it is best handed over in bulk.
        """
        if isinstance(self.groups, list) and len(self.groups[0][0]) == self.count == 1:
            return iter([work(*self.groups[0])])
        pieces = (
            (ids, histories, first, end)
            for ids, histories in track(self.groups, label, self.count)
            for first, end in histories.runs(*(BULK if light else ()))
        )

        def run(piece: tuple[pa.StringArray, Histories, int, int]) -> Result:
            ids, histories, first, end = piece
            whole = end - first == len(histories)
            return work(ids[first:end], histories if whole else histories.part(first, end))

        return thread_map(run, pieces)


class Cutoff(NamedTuple):
    """Which purchases an answer sees."""

    day: int
    settings: Settings
    undo_returns: bool = False  # as a replay of the past does

    def known(self, histories: Histories) -> Histories:
        return known_on(histories, self.day, self.settings, undo_returns=self.undo_returns)


def buyers_in(shard: Shard, cutoff: Cutoff) -> Group:
    """Return a shard's customers, less those whose every order was cancelled or returned."""
    ids, histories = shard.customers, shard.histories
    bought = np.diff(histories.starts) > 0
    if not bought.all():
        ids, histories = ids.filter(bought), histories.take(np.flatnonzero(bought))
    return ids, cutoff.known(histories)


def everyone(read_shard: Callable[[int], Shard], shards: int, cutoff: Cutoff) -> CustomerBatches:
    groups = (buyers_in(read_shard(index), cutoff) for index in range(shards))
    return CustomerBatches(cutoff.day, groups, shards)


def named(found: Mapping[str, Histories], cutoff: Cutoff) -> CustomerBatches:
    ids, parts = list(found), list(found.values())
    joined = parts[0] if len(parts) == 1 else Histories.joined([Histories.blank(0), *parts])
    return CustomerBatches(cutoff.day, [(pa.array(ids, pa.string()), cutoff.known(joined))], 1, ids)
