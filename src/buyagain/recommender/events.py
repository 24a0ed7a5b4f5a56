"""Live events as records for the ledger, and how far a model has taken them in."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa

from buyagain.ledger.building import ShardRecords
from buyagain.ledger.copies import FIRST_EVENT
from buyagain.ledger.people import as_people, latest_people
from buyagain.ledger.records import PEOPLE, PRODUCTS
from buyagain.ledger.spool import LineSpool, in_shard
from buyagain.state.facts import lines_of, people_of, products_of

if TYPE_CHECKING:
    from buyagain.state.store import State


@dataclass
class Events:
    """`watermark` names the database and the last of these. A model that holds them keeps it."""

    lines: LineSpool = field(default_factory=LineSpool)
    people: pa.Table = field(default_factory=PEOPLE.empty_table)
    products: pa.Table = field(default_factory=PRODUCTS.empty_table)
    watermark: str = ""

    def records(self, index: int, count: int) -> ShardRecords:
        return ShardRecords(self.lines.shard(index, count), in_shard(self.people, index, count))


def last_taken(watermark: str, state: "State | None") -> int:
    """Return the sequence number of this database's last event that a watermark covers."""
    identity, _, last = watermark.partition(":")
    return int(last) if state and identity == state.identity else 0


def read_events(state: "State | None", watermark: str = "") -> Events:
    """Return the events after a watermark."""
    events = Events(watermark=watermark)
    if state is None:
        return events
    from buyagain.state.events import since

    last, source, people = last_taken(watermark, state), FIRST_EVENT, []
    products: dict[str, dict[str, str | None]] = {}
    for numbered in since(state, last):
        last, batch = numbered[-1][0], [event for _, event in numbered]
        events.lines.add(lines_of(batch, source))
        people.append(people_of(batch, source - FIRST_EVENT))
        products |= products_of(batch)
        source += len(batch)
    if people:
        events.people = as_people(latest_people(pa.concat_tables(people)))
        events.products = pa.Table.from_pylist(list(products.values()), PRODUCTS)
    events.watermark = f"{state.identity}:{last}"
    return events
