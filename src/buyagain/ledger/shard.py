"""One shard of the ledger: some customers, their order lines, and their histories."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.attributes import attribute_columns, attributes_of
from buyagain.ledger.histories import Histories, Returns
from buyagain.ledger.ids import codes_in, customer_keys, encoded
from buyagain.ledger.netting import settle
from buyagain.ledger.records import PEOPLE
from buyagain.numeric.arrays import AnyArray, FloatArray, order_by, owners_of, starts_of
from buyagain.output.frames import as_array

# Stored names, in the order of the fields of `Histories` and of `Returns`.
PURCHASE_COLUMNS = ("products", "days", "quantities", "amounts")
RETURN_COLUMNS = (*PURCHASE_COLUMNS, "known")
GENDERS = {"f": 0.0, "female": 0.0, "woman": 0.0, "m": 1.0, "male": 1.0, "man": 1.0}


def gender_codes(genders: Iterable[str | None]) -> FloatArray:
    return np.array([GENDERS.get((text or "").lower(), np.nan) for text in genders], np.float32)


def people_of(ids: pa.StringArray, known: pa.Table) -> pa.Table:
    """Return a row of PEOPLE for each id."""
    if len(known):
        people = known.take(pc.index_in(ids, known["customer"])).select(PEOPLE.names)
    else:
        people = pa.table({field.name: pa.nulls(len(ids), field.type) for field in PEOPLE})
    return people.set_column(0, "customer", ids)


def people_in(table: pa.Table) -> pa.Table:
    """Return a stored shard's PEOPLE and attributes. Formats 1 and 2 lack some of the columns."""
    for field in PEOPLE:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table.select([*PEOPLE.names, *attribute_columns(table)])


@dataclass
class Shard:
    people: (
        pa.Table
    )  # PEOPLE and attributes, sorted by customer; row c is customer c of `histories`
    histories: Histories
    # As they arrived or, once stored, as one list a customer.
    _lines: pa.Table | pa.LargeListArray

    @classmethod
    def build(cls, lines: pa.Table, people: pa.Table, products: pa.Array) -> "Shard":
        """Net the lines into histories over `products`; lines of other products are left out.

        `people` is what `people_of` gives for the lines' customers.
        """
        return cls(people, _histories(lines, people, products), lines)

    @cached_property
    def customers(self) -> pa.StringArray:
        return self.people["customer"].combine_chunks()

    def row_of(self, customer: str) -> int | None:
        """Search the ids where they lie: a dictionary would cost every worker 100 bytes an id."""
        ids, wanted = self.customers, customer.encode(errors="surrogatepass")
        if not len(ids):
            return None
        _, offsets, text = ids.buffers()
        bounds, letters = memoryview(offsets).cast("B").cast("i")[ids.offset :], memoryview(text)

        def id_at(row: int) -> bytes:
            return letters[bounds[row] : bounds[row + 1]].tobytes()

        row = bisect_left(range(len(ids)), wanted, key=id_at)
        return row if row < len(ids) and id_at(row) == wanted else None

    @property
    def lines(self) -> pa.Table:
        if isinstance(self._lines, pa.Table):
            return self._lines
        owners = pa.DictionaryArray.from_arrays(
            owners_of(self._lines.offsets.to_numpy()), self.customers
        )
        return pa.Table.from_struct_array(self._lines.values).add_column(0, "customer", owners)

    def lines_of(self, row: int) -> pa.Table:
        """Return one customer's lines, with ids as plain text."""
        own = pa.Table.from_struct_array(self.listed[row].values)
        own = own.set_column(0, "product", own["product"].cast(pa.string()))
        return own.add_column(0, "customer", pa.repeat(self.customers[row], len(own)))

    @cached_property
    def listed(self) -> pa.LargeListArray:
        if not isinstance(self._lines, pa.Table):
            return self._lines
        owners = codes_in(self._lines["customer"], self.customers)
        # The customer column goes, and with its dictionary every id from outside this shard.
        rest = self._lines.drop_columns(["customer", "product"])
        lines = rest.add_column(0, "product", encoded(self._lines["product"]))
        lines = lines.take(order_by(owners)).combine_chunks()
        starts = starts_of(np.bincount(owners, minlength=len(self.customers)))
        columns = [column.combine_chunks() for column in lines.columns]
        return pa.LargeListArray.from_arrays(
            starts, pa.StructArray.from_arrays(columns, lines.column_names)
        )

    def to_table(self) -> pa.Table:
        """Return one row a customer, in a layout that `from_table` maps without parsing."""
        histories, table = self.histories, self.people
        values = histories.products, histories.days, histories.quantities, histories.amounts
        for name, column in zip(PURCHASE_COLUMNS, values, strict=True):
            listed = pa.LargeListArray.from_arrays(histories.starts, column)
            table = table.append_column(name, listed)
        if histories.returns is not None:
            owners, *columns = histories.returns
            order = order_by(owners)
            returns = pa.StructArray.from_arrays([c[order] for c in columns], RETURN_COLUMNS)
            starts = starts_of(np.bincount(owners, minlength=len(table)))
            table = table.append_column("returns", pa.LargeListArray.from_arrays(starts, returns))
        return table.append_column("lines", replace(self).listed).combine_chunks()

    @classmethod
    def from_table(cls, table: pa.Table, *, copy: bool = True) -> "Shard":
        """Without `copy` the histories are read-only views: only `part` or `take` them."""

        def array(name: str) -> pa.Array:
            return as_array(table[name])

        def numbers(values: pa.Array) -> AnyArray:
            return np.array(values.to_numpy(), copy=True if copy else None)

        people = people_in(table)
        starts = numbers(array("days").offsets) if len(table) else np.zeros(1, np.int64)
        products, days, quantities, amounts = (numbers(array(n).values) for n in PURCHASE_COLUMNS)
        histories = replace(
            _without_purchases(people),
            starts=starts,
            products=products,
            days=days,
            quantities=quantities,
            amounts=amounts,
        )
        if "returns" in table.column_names:
            columns = [column.to_numpy() for column in array("returns").values.flatten()]
            histories.returns = Returns(owners_of(array("returns").offsets.to_numpy()), *columns)
        return cls(people, histories, array("lines"))


def _without_purchases(people: pa.Table) -> Histories:
    histories = Histories.blank(len(people))
    histories.keys = customer_keys(people["customer"].combine_chunks())
    histories.ages = np.array(people["age"].to_numpy(), np.float32)
    histories.attributes = attributes_of(people)
    if people["gender"].null_count < len(people):
        histories.genders = gender_codes(people["gender"].to_pylist())
    return histories


def _histories(lines: pa.Table, people: pa.Table, catalogue: pa.Array) -> Histories:
    settled = settle(lines)

    def numbers(name: str, missing: float) -> FloatArray:
        if name not in settled.column_names:
            return np.array(missing)
        return np.asarray(settled[name].cast(pa.float64()).fill_null(missing).to_numpy())

    products = codes_in(settled["product"], catalogue)
    if products.min(initial=0) < 0:
        settled, products = settled.filter(products >= 0), products[products >= 0]
    customers = codes_in(settled["customer"], people["customer"].combine_chunks())
    days = settled["date"].cast(pa.int32()).to_numpy()
    quantities, amounts = numbers("quantity", 1.0), numbers("amount", np.nan)
    back = quantities < 0
    returns = None
    if back.any():
        amounts = np.where(back & np.isnan(amounts), 0.0, amounts)
        known = settled["known"].filter(back).cast(pa.int32()).to_numpy()
        returns = Returns(
            customers[back], products[back], days[back], -quantities[back], -amounts[back], known
        )
    histories = _without_purchases(people).with_lines(
        customers, products, days, quantities, amounts
    )
    histories.returns = returns
    return histories
