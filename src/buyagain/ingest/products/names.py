"""The id of a line that has no SKU: the SKU that its name has elsewhere, or else the name."""

from collections.abc import Callable
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.parsing.cells import Cells, distinct_rows, name_keys
from buyagain.output.frames import as_array, decoded

_NO_TEXT = pa.array([], pa.string())


class ProductNames:
    """Gathers the names in all tables. `known` is a model's catalogue, whose ids go first."""

    def __init__(self, known: pa.Table | None = None) -> None:
        self._known = known
        self._sku_pairs = [pa.table({"name": _NO_TEXT, "product": _NO_TEXT})]
        self._spellings = [pa.table({"name": _NO_TEXT, "date": pa.array([], pa.date32())})]

    def observe_skus(self, cells: Cells) -> None:
        for role in cells.keys() & {"name", "listing"} if "product" in cells else ():
            pairs = distinct_rows(cells, [role, "product"]).drop_null()
            self._sku_pairs.append(pairs.rename_columns(["name", "product"]))

    def add_spellings(self, names: pa.Array, dates: pa.Array) -> None:
        self._spellings.append(pa.table({"name": decoded(names), "date": dates}))

    @cached_property
    def spellings(self) -> pa.Array:
        """The names that serve as ids, newest first, as the newest is the one in the catalogue."""
        rows = pa.concat_tables(self._spellings)
        rows = rows.sort_by([("date", "descending"), ("name", "ascending")])
        return rows["name"].drop_null().unique()

    def ids_of_names(self, names: pa.Array) -> pa.Array:
        """Return each name's id. An exact match goes before one in other letter case."""
        exact = pc.coalesce(self._sku(names, pc.utf8_trim_whitespace), self._if_known(names))
        if not exact.null_count:
            return exact
        return pc.coalesce(exact, self._sku(names, name_keys), self.respelled(names))

    def ids_of_listings(self, listings: pa.Array, names: pa.Array) -> pa.Array:
        """Return each row's SKU or listing, unless the model knows the product by its name."""
        own = [self._if_known(listings), self._sku(listings, pc.utf8_trim_whitespace)]
        by_name = [self._if_known(names), self._sku(names, pc.utf8_trim_whitespace)]
        return pc.coalesce(*own, *by_name, listings)

    def respelled(self, names: pa.Array) -> pa.Array:
        """Return one spelling for the names that differ only in letter case or spaces."""
        if not (known := self._if_known(names)).null_count:
            return names
        preferred = pa.concat_arrays([self._known_ids, self.spellings])
        return pc.coalesce(
            known, preferred.take(pc.index_in(name_keys(names), name_keys(preferred))), names
        )

    def share_known(self, ids: pa.Array) -> float:
        return float(1 - self._if_known(ids).null_count / len(ids))

    @cached_property
    def _known_ids(self) -> pa.Array:
        return _NO_TEXT if self._known is None else as_array(self._known["product"].cast("string"))

    def _if_known(self, ids: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(ids, self._known_ids), ids, None)

    @cached_property
    def _pairs(self) -> pa.Table:
        if self._known is None or "name" not in self._known.column_names:
            return pa.concat_tables(self._sku_pairs)
        known = pa.table({"name": self._known["name"].cast("string"), "product": self._known_ids})
        known = known.filter(pc.field("name") != pc.field("product"))
        return pa.concat_tables([known, *self._sku_pairs])

    def _sku(self, names: pa.Array, key: Callable[[pa.Array], pa.Array]) -> pa.Array:
        """Return the SKU of each name that only ever stands beside one."""
        pairs = pa.table({"key": key(self._pairs["name"]), "sku": self._pairs["product"]})
        skus = pairs.group_by("key").aggregate([("sku", "min"), ("sku", "max")])
        skus = skus.filter(pc.field("sku_min") == pc.field("sku_max"))
        return as_array(skus["sku_min"].take(pc.index_in(key(names), skus["key"])))
