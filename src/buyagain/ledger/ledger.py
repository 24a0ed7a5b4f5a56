"""Every order line that a model knows, in shards of whole customers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_date
from buyagain.errors import UnknownCustomerError
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.events import merge_events
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import codes_in, customer_keys, encoded, shard_count, shard_of
from buyagain.ledger.netting import merge, merge_people
from buyagain.ledger.scratch import Scratch, TableLoader
from buyagain.ledger.shard import Shard
from buyagain.ledger.spool import LineSpool, in_shard
from buyagain.parallel import thread_map
from buyagain.progress import track

Result = TypeVar("Result")

BYTES_PER_PURCHASE = 16


class Ledger:
    """Shards are in memory or mapped from disk one at a time, so memory follows the shard."""

    def __init__(
        self, shards: Sequence[Shard | TableLoader] = (), lines: int = 0, last_day: int = LONG_AGO
    ) -> None:
        self._shards = list(shards)
        self._looked_up: dict[int, Shard] = {}
        self.line_count = lines
        self.last_day = last_day  # of the newest purchase or return

    def __len__(self) -> int:
        return len(self._shards)

    def shard(self, index: int) -> Shard:
        kept = self._shards[index]
        return kept if isinstance(kept, Shard) else Shard.from_table(kept())

    def table(self, index: int) -> pa.Table:
        kept = self._shards[index]
        return kept.to_table() if isinstance(kept, Shard) else kept()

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

    def extended(
        self,
        lines: LineSpool,
        people: pa.Table | None,
        catalogue: Catalogue,
        *,
        events: LineSpool | None = None,
        until: int | None = None,
        without: Collection[str] = (),
        renamed: Mapping[str, str] | None = None,
        shards: int | None = None,
    ) -> "Ledger":
        """Return a ledger that also has the `lines` from before `until`, less some customers.

        `renamed` gives new ids to products among the lines that are already here.
        """
        events = events or LineSpool()
        count = shards or max(len(self), shard_count(self.line_count + len(lines) + len(events)))
        scratch, gone = Scratch(), pa.array(without, pa.string())

        def build(index: int) -> tuple[Shard | TableLoader, int, int]:
            own = lines.shard(index, count)
            known = in_shard(people, index, count) if people else None
            if until is not None:
                own = own.filter(pc.less(own["date"], to_date(until)))
            if len(self):
                old = self.shard(index * len(self) // count)
                earlier = old.lines if count == len(self) else in_shard(old.lines, index, count)
                own = merge(_renamed(earlier, renamed) if renamed else earlier, own)
                known = old.people if known is None else merge_people(old.people, known)
            if events:
                own = merge_events(own, events.shard(index, count))
            if len(gone):
                own = own.filter(codes_in(own["customer"], gone) < 0)
            shard = Shard.build(own, known, catalogue.ids)
            small = scratch.fits(own.nbytes + BYTES_PER_PURCHASE * len(own))
            kept = shard if small else scratch.spill(shard.to_table())
            return kept, len(own), shard.histories.last_day

        built = track(thread_map(build, range(count)), "Sorting orders", count)
        kept, sizes, last_days = zip(*built, strict=True)
        return Ledger(kept, sum(sizes), max(last_days))


def _renamed(lines: pa.Table, renamed: Mapping[str, str]) -> pa.Table:
    products = encoded(lines["product"])
    current = pa.array(
        [renamed.get(old, old) for old in products.dictionary.to_pylist()], pa.string()
    )
    column = current.dictionary_encode().take(products.indices)
    return lines.set_column(lines.column_names.index("product"), "product", column)
