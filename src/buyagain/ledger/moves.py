"""An order may move to a customer in another shard. Both shards then merge all its copies."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import customer_keys
from buyagain.ledger.merge import merge
from buyagain.ledger.records import Kind, column_of, day_numbers, kinds_of, stacked
from buyagain.ledger.spool import belongs_to_shard
from buyagain.numeric.arrays import IntArray
from buyagain.numeric.parallel import thread_map
from buyagain.output.frames import as_frame, decoded

NO_ORDER = -1


def _keys(lines: pa.Table) -> IntArray:
    """Return a hash of each sale's order id and day. Two that collide only cost a little time."""
    if "order" not in lines.column_names:
        return np.full(len(lines), NO_ORDER)
    orders = decoded(lines["order"]).combine_chunks()
    keys = customer_keys(orders).astype(np.int64) << 24 | day_numbers(lines["date"]) & 0xFFFFFF
    return np.where(
        np.asarray(orders.is_valid()) & (kinds_of(lines) != Kind.RETURN), keys, NO_ORDER
    )


def order_keys(lines: pa.Table) -> IntArray:
    """Return the distinct keys of one shard's orders."""
    keys = _keys(lines)
    return np.asarray(pc.unique(keys[keys != NO_ORDER]))


def repeated(keys: Iterable[IntArray]) -> IntArray:
    """Return the keys that more than one shard has."""
    every = np.sort(np.concatenate([np.zeros(0, np.int64), *keys]))
    return np.unique(every[1:][every[1:] == every[:-1]])


def lines_of_orders(lines: pa.Table, keys: IntArray) -> pa.Table:
    """Return a shard's copies of some orders, and their refunds, sharing no memory with it."""
    chosen = np.isin(_keys(lines), keys)
    if chosen.any():
        named = pc.coalesce(column_of(lines, "refers_to"), decoded(lines["order"]))
        theirs = pc.is_in(named, decoded(lines["order"].filter(chosen)).combine_chunks())
        chosen |= np.asarray(theirs) & (kinds_of(lines) == Kind.RETURN)
    return as_frame(lines.filter(chosen), "arrow")


def shared_orders(read: Callable[[int], pa.Table], count: int) -> pa.Table | None:
    """Return the lines of the orders that several of `count` shards have, if there are any."""
    if count == 1:
        return None
    keys = repeated(thread_map(lambda index: order_keys(read(index)), range(count)))
    if not len(keys):
        return None
    return stacked(list(thread_map(lambda index: lines_of_orders(read(index), keys), range(count))))


def merge_shard(
    lines: pa.Table, shared: pa.Table | None, index: int, count: int, last_day: int = LONG_AGO
) -> pa.Table:
    """As `merge`, for one of `count` shards."""
    if shared is None:
        return merge(lines, last_day)
    theirs = shared.filter(~belongs_to_shard(shared, index, count))
    merged = merge(stacked([lines, lines_of_orders(theirs, order_keys(lines))]), last_day)
    return merged.filter(belongs_to_shard(merged, index, count))
