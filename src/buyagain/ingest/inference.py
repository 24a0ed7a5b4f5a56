"""The first pass: infer date, number and id formats from all the rows of a table."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.customers.matching import CustomerMatcher
from buyagain.ingest.formats import ColumnMapping
from buyagain.ingest.formats.format import DATES, NO_VARIANT, NUMBERS, find_column
from buyagain.ingest.lines.order_fields import (
    chunks_of_whole_orders,
    first_value_per_order,
    forward_fill_orders,
    order_level_columns,
)
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.baskets import basket_layout, may_be_baskets, split_baskets
from buyagain.ingest.parsing.cells import (
    Cells,
    as_text,
    coalesce,
    drop_unused_values,
    is_missing,
    map_distinct,
    matches,
    no_rows,
    normalize_unicode,
    null_where,
)
from buyagain.ingest.parsing.dates import DateParser, dates_or_text
from buyagain.ingest.parsing.numbers import NumberParser, numbers_or_text
from buyagain.ingest.products.add_ons import AddOnFinder
from buyagain.ingest.products.names import ProductNames
from buyagain.ingest.report import SourceReport
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.numeric.arrays import BoolArray
from buyagain.numeric.parallel import thread_count
from buyagain.output.frames import decoded

IDS = ("customer", "product", "order", "variant_id")
_VARIANT_ID = "variant_id|variation_id|Lineitem variant id"
_ID_COLUMN = r"id$|sku|code|codi|number|nummer|nr$|no$|ref|upc|ean|gtin|asin|ugs|plu"
# Several words, or one in the letter case of a word: "tea", "Tea" or "TEA", but not "tEa".
_WORDS = r".* .*|(?-i:[A-Za-z[:^ascii:]][a-z[:^ascii:]]{2,}|[A-Z[:^ascii:]]{3,})"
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


class SharedLookups:
    """What all the sources of one reading show together."""

    def __init__(self, options: Options) -> None:
        self.customers, self.add_ons = CustomerMatcher(options), AddOnFinder(options)
        self.names = ProductNames(options.known_products)
        self.orders: dict[object, list[pa.Table]] = {}

    def decide(self, reports: list[SourceReport], whole: bool = True) -> None:
        """Draw the conclusions, once every table has been profiled."""
        self.customers.decide(whole)
        self.add_ons.decide()
        for report in reports[:1]:
            report.findings.update({**self.customers.findings, **self.add_ons.findings})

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
        self.fetched_on = table.fetched_on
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
            None if table.fetched_on else options.date_format,
            options.timezone,
            self.format.local_time,
            self.format.day_first,
        )
        self._variant_roles = [
            role for role, name in columns.items() if find_column(_VARIANT_ID, [name]) is not None
        ]
        self._product_role = "product" if "product" in columns else "name"
        self.basket_layout: str | None = None
        self.has_continuation_rows = False
        # Whether the product column may hold names and not ids, as one called just "Item" may.
        self.may_hold_names = not re.search(
            _ID_COLUMN, normalize_name(columns.get("product", "id"))
        )
        # The id columns in which everything so far could be a number saved as a float.
        self.numeric_ids = set(IDS)
        self.order_scope: object = self.format.name if self.format.orders_span_files else id(self)

    def chunks(self, table: RawTable) -> Iterator[Cells]:
        """Yield the table's lines as text, and infer its formats after the last."""
        buyers, spellings = list[Cells](), list[tuple[pa.Array, pa.Array]]()
        for number, cells in enumerate(chunks_of_whole_orders(read_chunks(table, self._positions))):
            for role in self._variant_roles:
                cells[role] = null_where(cells[role], matches(cells, role, NO_VARIANT))
            if self.format.unpack:
                cells = self.format.unpack(cells)
            if not number and not self.fetched_on:
                self._look_for_baskets(cells)
            if self.basket_layout:
                cells = split_baskets(cells, self._product_role, self.basket_layout)
            filled = forward_fill_orders(cells, self.format)
            self.has_continuation_rows |= bool(filled)
            cells = _with_full_names(cells) | filled
            self._observe(cells)
            if self._product_role in cells:
                buyers += CustomerMatcher.evidence(cells, self.format)
                spellings += self._dated_spellings(cells)
            yield cells
        self.numbers.infer_format(table.label)
        self.dates.infer_format(table.label)
        self.shared.customers.add(buyers, self.format, restore_ids="customer" in self.restored_ids)
        self.may_hold_names &= bool(spellings)
        for names, dates in spellings:
            self.shared.names.add_spellings(names, self.dates.read(dates))

    @property
    def restored_ids(self) -> set[str]:
        """The id columns in which 17850.0 is 17850: in plain orders, those with only numbers."""
        return self.numeric_ids if self.format.verbatim else set(IDS)

    def _look_for_baskets(self, cells: Cells) -> None:
        role, learned = self._product_role, self.options.learned.basket_columns
        if (name := self.report.columns.get(role)) is None or "items" in self.report.columns:
            return
        if self.options.item_separator is not None:
            learned[name] = self.options.item_separator.replace("\\n", "\n")
        elif name not in learned:
            layout = basket_layout(cells[role], "quantity" in cells)
            # A night's few orders may happen to be of products whose names look like baskets.
            if layout and self.shared.names.share_known(cells[role].dictionary) <= 0.5:
                learned[name] = layout
        self.basket_layout = learned.get(name)
        if self.basket_layout:
            self.report.findings["baskets", name] = 0
            for finding in [key for key in self.report.findings if key[0] == "unused quantity"]:
                del self.report.findings[finding]
        elif name not in learned and "quantity" not in cells and may_be_baskets(cells[role], name):
            self.report.findings["possible baskets", name] = 0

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
        self.shared.names.observe_skus(cells)
        if self.format.verbatim or self._product_role not in cells:
            return
        self.shared.add_ons.observe(cells)
        if "order" in cells and self.format.order_fields:
            fields = order_level_columns(cells, self.format)
            self.shared.orders.setdefault(self.order_scope, []).append(fields)

    def names_as_ids(self, cells: Cells) -> BoolArray:
        """Mark the rows whose product column holds words."""
        if not self.may_hold_names:
            return no_rows(cells)
        return matches(cells, "product", _WORDS)

    def _dated_spellings(self, cells: Cells) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Yield the names that serve as ids, with the dates of their first and last rows."""
        if "date" not in cells:
            return
        unnumbered = is_missing(cells, "product") & ("name" in cells)
        for role, marked in (("name", unnumbered), ("product", self.names_as_ids(cells))):
            if len(rows := np.flatnonzero(marked)):
                ends = pa.table({"name": cells[role].take(rows), "at": rows}).group_by("name")
                ends = ends.aggregate([("at", "min"), ("at", "max")])
                at = np.concatenate([ends["at_min"], ends["at_max"]])
                dates = cells["date"].take(at)
                is_text = pa.types.is_dictionary(dates.type)
                yield decoded(cells[role].take(at)), drop_unused_values(dates) if is_text else dates


def _with_full_names(cells: Cells) -> Cells:
    """Name a line "Kibble - 5 kg", as Shopify and WooCommerce do by themselves."""
    if "name" in cells:
        # A name may have to serve as an id, so accents and spaces are normalized.
        cells = cells | {"name": map_distinct(cells["name"], normalize_unicode)}
    if "variant" not in cells or "name" not in cells:
        return cells
    variant = null_where(cells["variant"], matches(cells, "variant", "regular|default( title)?"))
    full = pc.binary_join_element_wise(decoded(cells["name"]), decoded(variant), " - ")
    return cells | {"name": coalesce([as_text(full), cells["name"]])}
