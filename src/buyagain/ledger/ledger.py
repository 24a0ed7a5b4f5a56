"""Every order line that a model knows, in shards of whole customers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UnknownCustomerError
from buyagain.ledger.building import Built, ShardBuilder, ShardRecords
from buyagain.ledger.calendar import newest_day
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import customer_keys, shard_of
from buyagain.ledger.moves import shared_orders
from buyagain.ledger.records import CONTACTS, PEOPLE, PRODUCTS, stacked
from buyagain.ledger.scratch import Scratch, TableLoader
from buyagain.ledger.shard import Shard, people_in
from buyagain.ledger.spool import LineSpool, in_shard
from buyagain.numeric.parallel import thread_map
from buyagain.progress import track

Result = TypeVar("Result")

BYTES_PER_PURCHASE = 16


@dataclass
class NewRecords:
    """What is to be added to a ledger, already cleaned."""

    lines: LineSpool = field(default_factory=LineSpool)
    products: pa.Table = field(default_factory=PRODUCTS.empty_table)
    people: pa.Table = field(default_factory=PEOPLE.empty_table)
    contacts: pa.Table = field(default_factory=CONTACTS.empty_table)
    # The options that later orders must be read with too, in a form that JSON can hold.
    persistent_options: dict[str, Any] = field(default_factory=dict)
    # Customer ids that the lines no longer have, each with the id that took its place.
    joined: dict[str, str] = field(default_factory=dict)
    # From connected shops: all that they list, and the `shop_id` of the orders they have deleted.
    catalogue: pa.Table | None = None
    deleted: list[int] = field(default_factory=list)

    @property
    def line_count(self) -> int:
        return len(self.lines)

    @property
    def sold(self) -> pa.Array:
        return self.lines.ids("product")

    @property
    def span(self) -> tuple[int, int]:
        return self.lines.first_day, self.lines.last_day

    def shares_a_customer(self, ledger: "Ledger") -> bool:
        held = (ledger.table(index)["customer"] for index in range(len(ledger)))
        return any(pc.any(pc.is_in(own, self.lines.ids("customer"))).as_py() for own in held)

    def records(self, index: int, count: int) -> ShardRecords:
        return ShardRecords(self.lines.shard(index, count), in_shard(self.people, index, count))


class Ledger:
    """Shards are in memory or mapped from disk one at a time, so memory follows the shard."""

    def __init__(
        self,
        shards: Sequence[Shard | TableLoader] = (),
        lines: int = 0,
        last_day: int = LONG_AGO,
        contacts: TableLoader = CONTACTS.empty_table,
    ) -> None:
        self._shards, self._contacts = list(shards), contacts
        self._looked_up: dict[int, Shard] = {}
        self.line_count = lines
        self.last_day = last_day  # of the newest purchase; see `calendar`

    @classmethod
    def of(
        cls,
        shards: Sequence[Shard | TableLoader],
        built: Sequence[Built],
        contacts: pa.Table,
        until: int | None = None,
        reached: int = LONG_AGO,
    ) -> "Ledger":
        purchases = sum((Counter(one.purchases) for one in built), Counter[int]())
        known = {day: count for day, count in purchases.items() if until is None or day < until}
        return cls(
            shards, sum(one.lines for one in built), newest_day(known, reached), lambda: contacts
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the tables themselves, and not the open files that they may be mapped from."""
        tables = list(map(self.table, range(len(self))))
        return _of_tables, (tables, self.line_count, self.last_day, self.contacts)

    @cached_property
    def contacts(self) -> pa.Table:
        return self._contacts()

    def __len__(self) -> int:
        return len(self._shards)

    def shard(self, index: int) -> Shard:
        kept = self._shards[index]
        return kept if isinstance(kept, Shard) else Shard.from_table(kept())

    def table(self, index: int) -> pa.Table:
        kept = self._shards[index]
        return kept.to_table() if isinstance(kept, Shard) else kept()

    def people(self) -> pa.Table:
        """Return everyone, as PEOPLE."""
        tables = (kept.people if isinstance(kept, Shard) else kept() for kept in self._shards)
        people = (people_in(table).select(PEOPLE.names) for table in tables)
        return pa.concat_tables([PEOPLE.empty_table(), *people])

    def addresses(self) -> pa.Table:
        return self.people().select(["customer", "email"])

    def shards(self) -> Iterator[Shard]:
        return map(self.shard, range(len(self)))

    def map(self, work: Callable[[Shard], Result], label: str) -> Iterator[Result]:
        """Yield work(shard) for each shard in order, worked out in threads."""
        results = thread_map(lambda index: work(self.shard(index)), range(len(self)))
        return track(results, label, len(self))

    def lookup(self, index: int) -> Shard:
        """Return a shard that stays mapped, shared between processes, to find customers in."""
        if index not in self._looked_up:
            kept = self._shards[index]
            shard = kept if isinstance(kept, Shard) else Shard.from_table(kept(), copy=False)
            self._looked_up[index] = shard
        return self._looked_up[index]

    def find(self, customer: str) -> tuple[Shard, int] | None:
        """Return a customer's shard and row, if they have one."""
        index = 0
        if len(self) > 1:
            index = int(shard_of(customer_keys(pa.array([customer], pa.string())), len(self))[0])
        shard = self.lookup(index)
        row = shard.row_of(customer)
        return None if row is None else (shard, row)

    def locate(self, customer: str) -> tuple[Shard, int]:
        found = self.find(customer)
        if found is None:
            raise UnknownCustomerError(
                f"These orders hold none of customer {customer!r}. Check the id."
            )
        return found

    def records(self, index: int, count: int) -> ShardRecords:
        """Return what belongs to one of `count` shards, however many this ledger has."""
        if not len(self):
            return ShardRecords()
        first, end = index * len(self) // count, -(-(index + 1) * len(self) // count)
        shards = list(map(self.shard, range(first, end)))
        tables = [shard.lines for shard in shards], [shard.people for shard in shards]
        lines, people = (stacked(own) if len(own) > 1 else own[0] for own in tables)
        if count > len(self):
            lines, people = in_shard(lines, index, count), in_shard(people, index, count)
        return ShardRecords(lines, people)


def _of_tables(tables: list[pa.Table], lines: int, last_day: int, contacts: pa.Table) -> Ledger:
    return Ledger([table.slice for table in tables], lines, last_day, contacts.slice)


def build_shards(
    builder: ShardBuilder,
    unmerged: Callable[[int], ShardRecords],
    contacts: pa.Table,
    may_move: bool = False,
) -> tuple[Sequence[Shard | TableLoader], Sequence[Built]]:
    """Build every shard here. `may_move` says that a source with order ids meets another."""
    scratch, count = Scratch(), builder.count
    shared = shared_orders(lambda index: unmerged(index).lines, count) if may_move else None

    def build(index: int) -> tuple[Shard | TableLoader, Built]:
        records = unmerged(index)
        shard, built = builder.build(index, records, contacts, shared)
        is_small = scratch.fits(records.lines.nbytes + BYTES_PER_PURCHASE * built.lines)
        return shard if is_small else scratch.spill(shard.to_table()), built

    shards, built = zip(
        *track(thread_map(build, range(count)), "Sorting orders", count), strict=True
    )
    return shards, built
