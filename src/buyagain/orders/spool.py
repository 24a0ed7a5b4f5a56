"""Order lines that arrive in any order and leave as shards of whole customers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import IntArray, kernel, order_by, starts_of
from buyagain.orders.ids import MOST_SHARDS, customer_keys, encoded, shard_count, shard_of
from buyagain.orders.lines import LINES
from buyagain.orders.scratch import Scratch

IDS = ("customer", "product")
# While lines are few, searching them for each shard is quicker than sorting them.
UNSORTED_LINES = 4_000_000


@dataclass
class _Batch:
    size: int
    # Gives the rows in a range of the finest shards, with each id as a number into `ids`.
    rows: Callable[[int, int], pa.Table]
    ids: dict[str, pa.Array]


class LineSpool:
    """Holds any number of lines in bounded memory."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._batches: list[_Batch] = []
        self._days: list[int] = []

    def __len__(self) -> int:
        return sum(batch.size for batch in self._batches)

    @property
    def first_day(self) -> int:
        return min(self._days)

    @property
    def last_day(self) -> int:
        return max(self._days)

    def add(self, lines: pa.Table) -> None:
        """Take a table of lines, best about a million at a time."""
        if not len(lines):
            return
        ids = {name: encoded(lines[name]) for name in IDS}
        columns = {name: array.indices for name, array in ids.items()}
        for name in lines.column_names:
            if name not in IDS and lines[name].null_count < len(lines):
                known = name in LINES.names
                columns[name] = lines[name].cast(LINES.field(name).type) if known else lines[name]
        shards = shard_of(customer_keys(ids["customer"].dictionary), MOST_SHARDS).astype(np.uint8)
        rows = self._keep(pa.table(columns), shards.take(columns["customer"].to_numpy()))
        self._batches.append(_Batch(len(lines), rows, {n: ids[n].dictionary for n in IDS}))
        self._days += pc.min_max(columns["date"].cast(pa.int32())).as_py().values()
        self.__dict__.pop("_united", None)

    def _keep(self, rows: pa.Table, shards: IntArray) -> Callable[[int, int], pa.Table]:
        if len(self) + len(rows) <= UNSORTED_LINES and self._scratch.fits(rows.nbytes):
            # A copy, since the caller may go on to change the frame that these columns are from.
            own = pa.table([pa.concat_arrays(c.chunks) for c in rows.columns], rows.column_names)
            return lambda first, end: own.take(_rows_within(shards, first, end))
        kept = self._scratch.keep(rows.take(order_by(shards)))
        starts = starts_of(np.bincount(shards, minlength=MOST_SHARDS))
        return lambda first, end: kept()[starts[first] : starts[end]]

    @cached_property
    def _united(self) -> dict[str, tuple[pa.Array, list[pa.Array]]]:
        """For each id column: all its ids, and where each batch's own stand among them."""
        united = {}
        for name in IDS:
            own = [batch.ids[name] for batch in self._batches]
            every = pa.concat_arrays([pa.array([], pa.string()), *own]).dictionary_encode()
            starts = starts_of(np.array([len(ids) for ids in own], np.int64))
            places = [every.indices[start:end] for start, end in pairwise(starts)]
            united[name] = every.dictionary, places
        return united

    def ids(self, column: str) -> pa.StringArray:
        """Return the distinct customers or products, in no particular order."""
        return self._united[column][0]

    def shard(self, index: int, count: int) -> pa.Table:
        """Return one of `count` shards, a power of two. A customer's lines keep their order."""
        first, last = index * MOST_SHARDS // count, -(-(index + 1) * MOST_SHARDS // count)
        parts = []
        for number, batch in enumerate(self._batches):
            part = batch.rows(first, last)
            for place, name in enumerate(IDS):
                part = part.set_column(place, name, self._united[name][1][number].take(part[name]))
            parts.append(part)
        if not parts:
            return LINES.empty_table()
        lines = pa.concat_tables(parts, promote_options="default").combine_chunks()
        for place, name in enumerate(IDS):
            column = pa.DictionaryArray.from_arrays(
                lines[name].combine_chunks(), self.ids(name), safe=False
            )
            lines = lines.set_column(place, name, column)
        return lines if count <= MOST_SHARDS else in_shard(lines, index, count)

    def shards(self) -> Iterator[pa.Table]:
        count = shard_count(len(self))
        return (self.shard(index, count) for index in range(count))

    def table(self) -> pa.Table:
        return self.shard(0, 1)


@kernel
def _rows_within(shards: IntArray, first: int, end: int) -> IntArray:
    rows, count = np.empty(len(shards) + 1, np.uint32), 0
    for row in range(len(shards)):
        rows[np.uint32(count)] = row
        count += (shards[row] >= first) & (shards[row] < end)
    return rows[:count]


def in_shard(table: pa.Table, index: int, count: int) -> pa.Table:
    """Return the rows whose customer belongs to one of `count` shards."""
    customers = encoded(table["customer"])
    inside = shard_of(customer_keys(customers.dictionary), count) == index
    return table.filter(inside.take(customers.indices.to_numpy()))
