"""The products that a model knows, numbered in the order of their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UnknownProductError
from buyagain.ledger.records import PRODUCTS
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray
from buyagain.stored import stored


class Listing(NamedTuple):
    """What a catalogue that the user has just given holds."""

    products: BoolArray
    # It has names, prices and stock, as a shop system's own export does.
    is_export: bool


class Catalogue:
    """One row of `table` a product. Numbers follow ids, so ties by number are ties by id."""

    def __init__(self, table: pa.Table, listing: Listing | None = None) -> None:
        self.table, self.listing = table, listing
        self.ids: pa.StringArray = table["product"].combine_chunks()
        self._lists: dict[str, list[object]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of(
        cls, sold: pa.Array, users: pa.Table | None = None, *others: pa.Table | None
    ) -> "Catalogue":
        """Join the ids sold with the user's catalogue and other tables. An earlier cell wins."""
        given = [table for table in (users, *others) if table is not None and len(table)]
        listed = [table["product"].cast(pa.string()).combine_chunks() for table in given]
        ids = (pc.unique(pa.concat_arrays([sold, *listed])) if listed else sold).sort()
        columns = {"product": ids}
        for table, own in zip(given, listed, strict=True):
            aligned = table.drop_columns("product").take(pc.index_in(ids, own))
            for name in aligned.column_names:
                column = aligned[name].combine_chunks()
                if name not in columns or columns[name].null_count == len(ids):
                    columns[name] = column
                elif columns[name].type == column.type:
                    columns[name] = pc.coalesce(columns[name], column)
        blank = {field.name: pa.nulls(len(ids), field.type) for field in PRODUCTS}
        listing = None
        if users is not None and len(users):
            filled = {name for name in users.column_names if users[name].null_count < len(users)}
            products = np.asarray(pc.is_in(ids, listed[0]))
            listing = Listing(products, is_export={"name", "price", "available"} <= filled)
        return cls(pa.table(blank | columns), listing)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {product: number for number, product in enumerate(self.ids.to_pylist())}

    def number(self, product: str) -> int:
        if product not in self.numbers:
            raise UnknownProductError(
                f"The model knows no product {product!r}. Give its id as it stands in the orders."
            )
        return self.numbers[product]

    def known(self, products: Iterable[str]) -> IntArray:
        """Return the sorted numbers of those products that are known."""
        return np.array(sorted({self.numbers[p] for p in products if p in self.numbers}), np.int32)

    def values(self, column: str) -> list:  # type: ignore[type-arg]
        """Return a column as a list, which is quicker than Arrow for a few cells at a time."""
        if column not in self._lists:
            self._lists[column] = self.table[column].to_pylist()
        return self._lists[column]

    def floats(self, column: str) -> FloatArray:
        """Return a column of numbers or flags, with NaN where a cell or the column is missing."""
        if column not in self.table.column_names:
            return np.full(len(self), np.nan)
        return np.asarray(self.table[column].cast(pa.float64()).to_numpy())

    def codes(self, column: str) -> IntArray:
        """Number a column's values in sorted order, -1 where missing. Codes change on update."""
        values = self.table[column]
        codes: IntArray = (
            pc.index_in(values, pc.unique(values).drop_null().sort()).fill_null(-1).to_numpy()
        )
        return codes.copy()

    @cached_property
    def categories(self) -> IntArray:
        return self.codes("category")

    def in_categories(self, names: Iterable[str]) -> BoolArray:
        wanted = pc.utf8_lower(pa.array(names, pa.string()))
        return np.asarray(pc.is_in(pc.utf8_lower(self.table["category"]), wanted))

    @cached_property
    def available(self) -> BoolArray:
        return np.array(self.table["available"].fill_null(True).to_numpy(), bool)


@stored("product_subset", products="products", rows="rows")
@dataclass
class ProductSubset:
    """The products that a fitted part covers, whose own arrays are indexed by row in here.

    New products shift the catalogue's numbers. `update` renumbers every subset, and nothing else.
    """

    products: IntArray  # int32: each row's number in the catalogue
    rows: IntArray  # int32: each catalogue product's row, or -1

    @classmethod
    def of(cls, products: IntArray, catalogue_size: int) -> "ProductSubset":
        rows = np.full(catalogue_size, -1, np.int32)
        rows[products] = np.arange(len(products))
        return cls(products.astype(np.int32), rows)
