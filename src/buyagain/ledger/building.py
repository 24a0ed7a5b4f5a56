"""Building one shard from the ledger's lines and new ones, here or on a Spark executor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_date
from buyagain.ledger.attributes import with_attributes
from buyagain.ledger.calendar import purchases_by_day
from buyagain.ledger.copies import FIRST_FILE, LEDGER
from buyagain.ledger.forgotten import FOR_EVER, Erasure, ForgottenIds, Standing, names_in
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import codes_in, encoded, ids_in
from buyagain.ledger.merge import from_source
from buyagain.ledger.moves import merge_shard
from buyagain.ledger.people import merge_people, with_contacts
from buyagain.ledger.records import (
    LINES,
    PEOPLE,
    Kind,
    column_of,
    day_numbers,
    kinds_of,
    stacked,
    with_column,
)
from buyagain.ledger.shard import Shard, people_of


class ShardRecords(NamedTuple):
    """One shard's part of a ledger, of the live events, or of the orders that were read."""

    lines: pa.Table = LINES.empty_table()
    people: pa.Table = PEOPLE.empty_table()


class Built(NamedTuple):
    """What a ledger must know of a new shard."""

    lines: int  # that stand
    purchases: dict[int, int]  # by day
    forgotten: dict[str, Erasure]  # the customers who were left out, and by which erasure


@dataclass(frozen=True)
class ShardBuilder:
    """What holds for every shard. It is small enough to send to another machine."""

    products: pa.Array  # the catalogue's ids
    count: int = 1  # of shards
    renamed: Mapping[str, str] = field(default_factory=dict)
    forgotten: ForgottenIds = field(default_factory=ForgottenIds)
    until: int | None = None  # exported lines from this day on are left out
    last_day: int = LONG_AGO  # of the old ledger
    deleted: Sequence[int] = ()  # the `shop_id` of orders that no longer exist
    # Contacts that give attributes only, to a shard that is built just to be answered.
    listed: Sequence[pa.Table] = ()

    def unmerged(self, old: ShardRecords, events: ShardRecords, new: ShardRecords) -> ShardRecords:
        """Join the records, with lines marked by source and under their current SKUs."""
        if self.forgotten.has_returners:
            old, events, new = map(self._since_erasure, (old, events, new))
        lines = new.lines
        if self.until is not None:
            lines = lines.filter(pc.less(lines["date"], to_date(self.until)))
        if len(old.lines) or len(events.lines):
            lines = self._with_forgotten_marked(lines)
            parts = from_source(old.lines, LEDGER), events.lines, from_source(lines, FIRST_FILE)
            lines = stacked([part for part in parts if len(part)])
        people = merge_people(merge_people(old.people, events.people), new.people)
        return ShardRecords(renamed_products(lines, self.renamed), people)

    def _since_erasure(self, records: ShardRecords) -> ShardRecords:
        """Of those who have come back, leave out what was erased: old exports still hold it."""
        lines, people = records
        known = stacked([pa.table({"customer": ids_in(lines["customer"])}), people])
        ids = ids_in(known["customer"])
        through = np.full(len(ids), LONG_AGO)
        np.maximum.at(through, codes_in(known["customer"], ids), self.forgotten.out_through(known))
        through[through == FOR_EVER] = LONG_AGO  # the merge must still see the barred

        def later(rows: pa.Table, column: str) -> pa.Table:
            days = day_numbers(rows[column].fill_null(0))
            return rows.filter(days > through[codes_in(rows["customer"], ids)])

        return ShardRecords(later(lines, "date"), later(people, "as_of"))

    def build(
        self, index: int, unmerged: ShardRecords, contacts: pa.Table, shared: pa.Table | None = None
    ) -> tuple[Shard, Built]:
        """`shared` has the orders that other shards hold too; see `moves`."""
        lines = unmerged.lines
        if "source" in lines.column_names:
            lines = merge_shard(lines, shared, index, self.count, self.last_day)
        lines = self._without_deleted(lines)
        # An empty column would cost the ledger its bytes.
        used = [name for name in lines.column_names if lines[name].null_count < len(lines)]
        lines = lines.select([n for n in LINES.names if n in used or n in LINES.names[:3]])
        people = people_of(ids_in(lines["customer"]), unmerged.people)
        if len(contacts):
            people = with_contacts(people, contacts)
        people = with_attributes(people, contacts, *self.listed)
        is_gone, gone = self.forgotten.among(people), dict[str, Erasure]()
        if is_gone.any():
            left, people = people.filter(is_gone), people.filter(~is_gone)
            lines = lines.filter(codes_in(lines["customer"], left["customer"].combine_chunks()) < 0)
            for row, name in names_in(left):
                if name in self.forgotten and (erasure := self.forgotten.of(name)):
                    id = left["customer"][row].as_py()
                    both = erasure, gone.get(id, erasure)
                    gone[id] = max(both, key=lambda e: (e.standing == Standing.ERASED, e.day))
        shard = Shard.build(lines, people, self.products)
        replaced = len(lines) - lines["replaced"].null_count if "replaced" in used else 0
        return shard, Built(len(lines) - replaced, purchases_by_day(shard.histories.days), gone)

    def _with_forgotten_marked(self, lines: pa.Table) -> pa.Table:
        ids = ids_in(lines["customer"]).to_pylist() if self.forgotten and len(lines) else []
        if not (gone := [id for id in ids if id in self.forgotten]):
            return lines
        is_theirs = codes_in(lines["customer"], pa.array(gone, pa.string())) >= 0
        return lines.append_column("is_forgotten", pa.array(is_theirs))

    def _without_deleted(self, lines: pa.Table) -> pa.Table:
        """A deleted order stays as a void copy, which no earlier export can bring back."""
        if not self.deleted or "shop_id" not in lines.column_names:
            return lines
        gone = pc.is_in(lines["shop_id"], pa.array(self.deleted, pa.int64()))
        gone = pc.and_(gone, pa.array(kinds_of(lines) != Kind.RETURN))
        void = pa.scalar(Kind.VOID, pa.int8())
        lines = with_column(lines, "kind", pc.if_else(gone, void, column_of(lines, "kind")))
        return with_column(lines, "seen", pc.if_else(gone, date.today(), column_of(lines, "seen")))


def renamed_products(table: pa.Table, renamed: Mapping[str, str]) -> pa.Table:
    if not renamed or not len(table):
        return table
    products = encoded(table["product"])
    current = [renamed.get(old, old) for old in products.dictionary.to_pylist()]
    column = pa.array(current, pa.string()).dictionary_encode().take(products.indices)
    return with_column(table, "product", column)
