"""The first pass: infer date, number and id formats from all the rows of a table."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.frames import decoded
from buyagain.ingest.cells import Cells, as_text, coalesce, map_distinct, matches, null_where
from buyagain.ingest.dates import DateParser, dates_or_text
from buyagain.ingest.formats import ColumnMapping
from buyagain.ingest.formats.format import DATES, NO_VARIANT, NUMBERS, find_column
from buyagain.ingest.numbers import NumberParser, numbers_or_text
from buyagain.ingest.options import Options
from buyagain.ingest.order_fields import (
    chunks_of_whole_orders,
    first_value_per_order,
    forward_fill_order_ids,
    order_level_columns,
)
from buyagain.ingest.report import SourceReport
from buyagain.ingest.sources.table import RawTable
from buyagain.parallel import thread_count

IDS = ("customer", "product", "order", "variant_id")
_VARIANT_ID = "variant_id|variation_id|Lineitem variant id"
_THREADED_ROWS = 50_000


def read_chunks(table: RawTable, positions: dict[str, int]) -> Iterator[Cells]:
    """Yield a table's chunks by role. Numbers and dates that came as text are still text."""
    columns = sorted(set(positions.values()))

    def convert(role: str, column: pa.Array) -> pa.Array:
        try:
            if role in NUMBERS or role in DATES:
                return numbers_or_text(column) if role in NUMBERS else dates_or_text(column)
            return as_text(column, from_csv=table.separator is not None)
        except pa.ArrowException:
            raise DataError(
                f"The column {table.names[positions[role]]!r} of {table.label} is of type "
                f"{column.type}, which cannot be read as the {role}. Convert it to text."
            ) from None

    with ThreadPoolExecutor(thread_count()) as pool:
        for chunk in table.read(columns):
            apply = pool.map if len(chunk.rows) > _THREADED_ROWS else map
            raw = [chunk.columns[columns.index(position)] for position in positions.values()]
            cells = dict(
                zip(positions, apply(convert, positions, raw), strict=True), row=chunk.rows
            )
            if chunk.malformed is not None and chunk.malformed.null_count < len(chunk.rows):
                cells["malformed"] = as_text(chunk.malformed)
            yield cells


@dataclass
class SharedLookups:
    """Look-up tables that all the sources of one reading fill and share."""

    name_sku_pairs: list[pa.Table] = field(default_factory=list)
    orders: dict[object, list[pa.Table]] = field(default_factory=dict)
    _skus: pa.Table | None = None

    @classmethod
    def from_catalogue(cls, products: pa.Table | None) -> "SharedLookups":
        if products is None or "name" not in products.column_names:
            return cls()
        pairs = pa.table({role: products[role].cast(pa.string()) for role in ("name", "product")})
        return cls([pairs.filter(pc.field("name") != pc.field("product"))])

    def skus(self) -> pa.Table:
        """Return the names that only ever stand beside one SKU, with that SKU."""
        if self._skus is None:
            by_name = pa.concat_tables(self.name_sku_pairs).drop_null().group_by("name")
            found = by_name.aggregate([("product", "min"), ("product", "max")])
            self._skus = found.filter(pc.field("product_min") == pc.field("product_max"))
        return self._skus

    def order_fields(self, order_scope: object) -> pa.Table | None:
        if len(parts := self.orders.get(order_scope, [])) > 1:
            parts[:] = [first_value_per_order(parts)]
        return parts[0] if parts else None


class TableProfile:
    """One table of orders, with the formats inferred from its rows."""

    def __init__(
        self, table: RawTable, mapping: ColumnMapping, options: Options, shared: SharedLookups
    ) -> None:
        self.format, self.options, self.shared = mapping.format, options, shared
        self._positions, self.piece_of = mapping.positions, table.piece_of
        columns = {role: table.names[position] for role, position in mapping.positions.items()}
        self.report = SourceReport(table.label, self.format.title, columns)
        for role, names in mapping.candidates.items():
            if role == "ambiguous quantity":
                raise DataError(
                    f"In {table.label}, {' or '.join(map(repr, names))} could be the quantity. "
                    "Name one with --quantity-column, or give '' to count each line as 1."
                )
            self.report.findings.update({(f"unused {role}", name): 0 for name in names})
        self.numbers = NumberParser(options.decimal_comma, table.separator)
        self.dates = DateParser(
            options.day_first,
            options.date_format,
            options.timezone,
            self.format.local_time,
            self.format.day_first,
        )
        self._variant_roles = [
            role for role, name in columns.items() if find_column(_VARIANT_ID, [name]) is not None
        ]
        # The id columns in which everything so far could be a number saved as a float.
        self.numeric_ids = set(IDS)
        self.order_scope: object = self.format.name if self.format.orders_span_files else id(self)

    def chunks(self, table: RawTable) -> Iterator[Cells]:
        """Yield the table's lines as text, and infer its formats after the last."""
        chunks = read_chunks(table, self._positions)
        for cells in chunks_of_whole_orders(chunks):
            for role in self._variant_roles:
                cells[role] = null_where(cells[role], matches(cells, role, NO_VARIANT))
            if self.format.unpack:
                cells = self.format.unpack(cells)
            cells = forward_fill_order_ids(_with_full_names(cells), self.format)
            self._observe(cells)
            yield cells
        self.numbers.infer_format(table.label)
        self.dates.infer_format(table.label)

    def _observe(self, cells: Cells) -> None:
        for role, column in cells.items():
            if role in NUMBERS:
                self.numbers.observe(column)
            elif role in DATES:
                self.dates.observe(column)
            elif role in self.numeric_ids:
                numeric = pc.match_substring_regex(column.dictionary, r"^(0|[1-9]\d*)([.,]00?)?$")
                header = pc.equal(column.dictionary, self.report.columns.get(role, ""))
                if pc.or_(numeric, header).false_count:
                    self.numeric_ids.remove(role)
        if {"name", "product"} <= cells.keys():
            pairs = pa.table({role: cells[role] for role in ("name", "product")})
            pairs = pairs.group_by(pairs.column_names).aggregate([])
            self.shared.name_sku_pairs.append(
                pa.table({n: decoded(pairs[n]) for n in pairs.column_names})
            )
        if "order" in cells and self.format.order_fields and not self.format.verbatim:
            fields = first_value_per_order([order_level_columns(cells, self.format)])
            self.shared.orders.setdefault(self.order_scope, []).append(fields)


def _with_full_names(cells: Cells) -> Cells:
    """Name a line "Kibble - 5 kg", as Shopify and WooCommerce do by themselves."""
    if "name" in cells:
        # A name may have to serve as an id, so accents and spaces are normalized.
        cells = cells | {"name": map_distinct(cells["name"], _normalize_unicode)}
    if "variant" not in cells or "name" not in cells:
        return cells
    variant = null_where(cells["variant"], matches(cells, "variant", "regular|default( title)?"))
    full = pc.binary_join_element_wise(decoded(cells["name"]), decoded(variant), " - ")
    return cells | {"name": coalesce([as_text(full), cells["name"]])}


def _normalize_unicode(names: pa.Array) -> pa.Array:
    return pc.utf8_normalize(pc.replace_substring(names, "\N{NO-BREAK SPACE}", " "), "NFC")
