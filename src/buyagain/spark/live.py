"""What executors need from the live database, which only the driver opens."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from buyagain.arrays import order_by, starts_of
from buyagain.frames import as_frame
from buyagain.ledger.ids import customer_keys, encoded, shard_of
from buyagain.recommender.lookup import Events


def events_by_shard(events: Events, count: int) -> list[tuple[pa.Table, pa.Table]]:
    """Return each shard's lines and people."""
    tables = events.lines.table(), events.people
    return list(zip(*(by_shard(table, count) for table in tables), strict=True))


def by_shard(table: pa.Table, count: int) -> Iterator[pa.Table]:
    """Cut a table into `count` that share no memory, so that each is small to send."""
    customers = encoded(table["customer"])
    shards = shard_of(customer_keys(customers.dictionary), count).astype(np.int32)
    shards = shards.take(customers.indices.to_numpy())
    order, plain = order_by(shards), as_frame(table, "arrow")
    for start, end in pairwise(starts_of(np.bincount(shards, minlength=count))):
        yield plain.take(order[start:end])
