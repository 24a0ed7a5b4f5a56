"""Order lines that arrive in any order and leave as shards of whole customers."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.ids import MAX_SHARDS, customer_keys, encoded, recoded, shard_of
from buyagain.ledger.records import LINES
from buyagain.ledger.scratch import Scratch, TableLoader
from buyagain.numeric.arrays import AnyArray, BoolArray, IntArray, allocate, starts_of
from buyagain.numeric.kernels import kernel
from buyagain.numeric.parallel import thread_map
from buyagain.output.frames import as_array

IDS = ("customer", "product")
# Types that can be moved as plain bits, several times as fast as Arrow takes rows.
BITS = {pa.int32(): pa.int32(), pa.date32(): pa.int32(), pa.float64(): pa.int64()}


@dataclass
class _Chunk:
    rows: TableLoader  # in the order of the finest shards, with each id as a number into `ids`
    starts: IntArray  # of those shards
    ids: dict[str, pa.Array]


class LineSpool:
    """Holds any number of lines in bounded memory."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._chunks: list[_Chunk] = []
        self._days: list[int] = []
        self.has_order_ids = self.has_amounts = False

    def __len__(self) -> int:
        return sum(int(chunk.starts[-1]) for chunk in self._chunks)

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
        self.has_order_ids |= "order" in columns
        self.has_amounts |= "amount" in columns
        shards = shard_of(customer_keys(ids["customer"].dictionary), MAX_SHARDS).astype(np.uint8)
        places = allocate(len(lines), np.uint32)
        starts = _place(columns["customer"].to_numpy(), shards, places)
        rows = self._scratch.keep(_moved(pa.table(columns), places))
        self._chunks.append(_Chunk(rows, starts, {n: ids[n].dictionary for n in IDS}))
        self._days += pc.min_max(columns["date"].cast(pa.int32())).as_py().values()
        self.__dict__.pop("_united", None)

    @cached_property
    def _united(self) -> dict[str, tuple[pa.Array, list[pa.Array]]]:
        """For each id column: all its ids, and where each batch's own stand among them."""
        united = {}
        for name in IDS:
            own = [chunk.ids[name] for chunk in self._chunks]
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
        first, last = index * MAX_SHARDS // count, -(-(index + 1) * MAX_SHARDS // count)
        parts = []
        for number, chunk in enumerate(self._chunks):
            part = chunk.rows()[chunk.starts[first] : chunk.starts[last]]
            for place, name in enumerate(IDS):
                if chunk.ids[name].equals(self.ids(name)):
                    continue
                codes = recoded(as_array(part[name]), self._united[name][1][number])
                missing = codes < 0 if part[name].null_count else None
                part = part.set_column(place, name, pa.array(codes, mask=missing))
            parts.append(part)
        if not parts:
            return LINES.empty_table()
        lines = pa.concat_tables(parts, promote_options="default").combine_chunks()
        for place, name in enumerate(IDS):
            column = pa.DictionaryArray.from_arrays(
                as_array(lines[name]), self.ids(name), safe=False
            )
            lines = lines.set_column(place, name, column)
        return lines if count <= MAX_SHARDS else in_shard(lines, index, count)

    def table(self) -> pa.Table:
        return self.shard(0, 1)


@kernel
def _place(customers: IntArray, shard_of_customer: IntArray, places: IntArray) -> IntArray:
    """Sort rows by counting: fill in each row's new place, and return where each shard starts."""
    ends = np.zeros(MAX_SHARDS + 1, np.int64)
    for row in range(len(customers)):
        shard = shard_of_customer[np.uintp(customers[row])]
        places[row] = ends[1:][shard]
        ends[1:][shard] += 1
    starts = ends.cumsum()
    for row in range(len(customers)):
        places[row] += starts[shard_of_customer[np.uintp(customers[row])]]
    return starts


def _moved(rows: pa.Table, places: IntArray) -> pa.Table:
    """Return a copy with each row in its new place."""
    order = cache(lambda: _scattered(np.arange(len(places), dtype=np.int32), places))

    def move(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if column.null_count or column.type not in BITS:
            return column.take(order())
        bits = as_array(column).view(BITS[column.type]).to_numpy()
        constant = bits[0] == bits[-1] and bits.min() == bits.max()
        return pa.array(bits.copy() if constant else _scattered(bits, places)).view(column.type)

    return pa.table(list(thread_map(move, rows.columns)), rows.column_names)


def _scattered(values: AnyArray, places: IntArray) -> AnyArray:
    moved = allocate(len(values), values.dtype)
    _scatter(values, places, moved)
    return moved


@kernel
def _scatter(values: AnyArray, places: IntArray, moved: AnyArray) -> None:
    for row in range(len(values)):
        moved[places[row]] = values[row]


def belongs_to_shard(table: pa.Table, index: int, count: int) -> BoolArray:
    """Mark the rows whose customer belongs to one of `count` shards."""
    customers = encoded(table["customer"])
    inside = shard_of(customer_keys(customers.dictionary), count) == index
    return np.asarray(inside.take(customers.indices.to_numpy()))


def in_shard(table: pa.Table, index: int, count: int) -> pa.Table:
    return table if count == 1 else table.filter(belongs_to_shard(table, index, count))
