"""The first pass: learn from all of a table's rows how any one of them is to be read."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.frames import decoded
from buyagain.ingest import order_fields
from buyagain.ingest.cells import Cells, first_given, matches, rewritten, text, without
from buyagain.ingest.dates import DateSpelling, date_cells
from buyagain.ingest.formats import ColumnMapping
from buyagain.ingest.formats.format import DATES, NUMBERS
from buyagain.ingest.numbers import NumberSpelling, number_cells
from buyagain.ingest.options import Options
from buyagain.ingest.report import SourceReport
from buyagain.ingest.sources.table import RawTable
from buyagain.parallel import thread_count

IDS = ("customer", "product", "order", "variant_id")
_THREADED_ROWS = 50_000


def cells_of(table: RawTable, places: dict[str, int]) -> Iterator[Cells]:
    """Yield a table's chunks by role. Numbers and dates that came as text are still text."""
    columns = sorted(set(places.values()))

    def convert(role: str, column: pa.Array) -> pa.Array:
        try:
            if role in NUMBERS or role in DATES:
                return number_cells(column) if role in NUMBERS else date_cells(column)
            return text(column, from_csv=table.separator is not None)
        except pa.ArrowException:
            raise DataError(
                f"The column {table.names[places[role]]!r} of {table.label} is of type "
                f"{column.type}, which cannot be read as the {role}. Convert it to text."
            ) from None

    with ThreadPoolExecutor(thread_count()) as pool:
        for chunk in table.read(columns):
            apply = pool.map if len(chunk.rows) > _THREADED_ROWS else map
            raw = [chunk.columns[columns.index(place)] for place in places.values()]
            cells = dict(zip(places, apply(convert, places, raw), strict=True), row=chunk.rows)
            if chunk.broken is not None and chunk.broken.null_count < len(chunk.rows):
                cells["broken"] = text(chunk.broken)
            yield cells


@dataclass
class SharedLookups:
    """What the tables of one reading learn from each other."""

    named: list[pa.Table] = field(default_factory=list)  # pairs of name and product
    orders: dict[object, list[pa.Table]] = field(default_factory=dict)
    _skus: pa.Table | None = None

    @classmethod
    def knowing(cls, products: pa.Table | None) -> "SharedLookups":
        if products is None or "name" not in products.column_names:
            return cls()
        pairs = pa.table({role: products[role].cast(pa.string()) for role in ("name", "product")})
        return cls([pairs.filter(pc.field("name") != pc.field("product"))])

    def skus(self) -> pa.Table:
        """Return the names that only ever stand beside one SKU, with that SKU."""
        if self._skus is None:
            by_name = pa.concat_tables(self.named).drop_null().group_by("name")
            found = by_name.aggregate([("product", "min"), ("product", "max")])
            self._skus = found.filter(pc.field("product_min") == pc.field("product_max"))
        return self._skus

    def facts(self, owner: object) -> pa.Table | None:
        if len(parts := self.orders.get(owner, [])) > 1:
            parts[:] = [order_fields.order_facts(parts)]
        return parts[0] if parts else None


class TableProfile:
    """One table of orders, and what its rows show about how it is written."""

    def __init__(
        self, table: RawTable, mapping: ColumnMapping, options: Options, shared: SharedLookups
    ) -> None:
        self.format, self.options, self.shared = mapping.format, options, shared
        self._places, self.piece_of = mapping.places, table.piece_of
        columns = {role: table.names[place] for role, place in mapping.places.items()}
        self.report = SourceReport(table.label, self.format.title, columns)
        self.numbers = NumberSpelling(options.decimal_comma, table.separator)
        self.dates = DateSpelling(
            options.day_first, options.date_format, options.timezone, self.format.local_time
        )
        # The id columns in which everything so far could be a number saved as a float.
        self.numeric_ids = set(IDS)
        self.owner: object = self.format.name if self.format.linked else id(self)

    def chunks(self, table: RawTable) -> Iterator[Cells]:
        """Yield the table's lines as text, and settle its spelling after the last."""
        chunks = cells_of(table, self._places)
        for cells in order_fields.in_whole_orders(chunks):
            if self.format.unpack:
                cells = self.format.unpack(cells)
            cells = order_fields.continued(_with_full_names(cells), self.format)
            self._observe(cells)
            yield cells
        self.numbers.settle(table.label)
        self.dates.settle(table.label)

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
            self.shared.named.append(pa.table({n: decoded(pairs[n]) for n in pairs.column_names}))
        if "order" in cells and self.format.carried and not self.format.verbatim:
            facts = order_fields.order_facts([order_fields.order_cells(cells, self.format)])
            self.shared.orders.setdefault(self.owner, []).append(facts)


def _with_full_names(cells: Cells) -> Cells:
    """Name a line "Kibble - 5 kg", as Shopify and WooCommerce do by themselves."""
    if "name" in cells:
        # A name may have to serve as an id, so accents and spaces get one spelling.
        cells = cells | {"name": rewritten(cells["name"], _one_spelling)}
    if "variant" not in cells or "name" not in cells:
        return cells
    variant = without(cells["variant"], matches(cells, "variant", "regular|default( title)?"))
    full = pc.binary_join_element_wise(decoded(cells["name"]), decoded(variant), " - ")
    return cells | {"name": first_given([text(full), cells["name"]])}


def _one_spelling(names: pa.Array) -> pa.Array:
    return pc.utf8_normalize(pc.replace_substring(names, "\N{NO-BREAK SPACE}", " "), "NFC")
