"""Read a catalogue of products."""

import re
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.frames import as_array, decoded
from buyagain.ingest import shopify_products
from buyagain.ingest.cells import Cells, blank, flags, matches, replaced, rewritten
from buyagain.ingest.formats import columns_of, plain
from buyagain.ingest.formats.format import place_of, places_of
from buyagain.ingest.inference import cells_of
from buyagain.ingest.numbers import NumberSpelling
from buyagain.ingest.options import Options
from buyagain.ingest.renaming import read_sku_map
from buyagain.ingest.sources import flattened, open_tables
from buyagain.ingest.sources.table import RawTable, key
from buyagain.ledger.records import PRODUCTS, stacked

_COLUMNS = {
    "product": f"{plain.FORMAT.columns['product']}|id",
    "name": f"name|title|{plain.FORMAT.columns['name']}",
    # The finest level comes first: there, products stand in for each other.
    "category": "category|subcategory|product_category|product_type|categories|category_name"
    "|category_id|level_4|level_3|aisle|aisle_id|department|type",
    "price": "price|unit_price|regular_price",
    "variant_id": "variant_id",
    "image_url": "image_url|image|image_link|image_src|images",
    "url": "url|product_url|link|permalink",
    "available": "available|in_stock|is_available|availability|stock_status|active|stock"
    "|stock_quantity|inventory",
    "brand": "brand|brand_id|brand_name|manufacturer_id|manufacturer|vendor",
}
_KNOWN = {
    key(n) for c in (*_COLUMNS.values(), *shopify_products.COLUMNS.values()) for n in c.split("|")
}
_IN_STOCK = (
    r"in[ _-]?stock|available|active|low stock|(on)?[ _-]?back[ _-]?order|[\d.,]*[1-9][\d.,]*"
)
_GONE = r"out[ _-]?of[ _-]?stock|sold[ _-]?out|(un|not )available|discontinued|inactive|archived"


def read_catalogue(source: Any, **options: Any) -> pa.Table:
    """Return a row per product: the columns of PRODUCTS, and then any others as text.

    It takes the options of `read_orders`, so that one set can serve both.
    """
    settings, parts, error = Options.of(options), [], None
    known = _KNOWN | {key(settings.product_column)}
    with closing(open_tables(flattened([source]), known, settings)) as tables:
        for table in tables:
            if (places := _places(table.names, settings)) is not None:
                parts += _products(table, places, settings)
                continue
            error = DataError(
                f"The catalogue, {table.label}, has no column of product ids. Call it 'product' "
                f"or 'sku'. {columns_of(table) if any(table.names) else 'It is empty.'}"
            )
            if not table.incidental:
                raise error
    products = stacked([PRODUCTS.empty_table(), *parts])
    products = products.filter(pc.is_valid(products["product"]))
    if not len(products):
        raise error or DataError("The catalogue lists no products. Check the export.")
    if renamed := read_sku_map(settings.sku_map):
        # A replaced product's row speaks for its successor only if that has none of its own.
        ids, listed = products["product"].to_pylist(), set(products["product"].to_pylist())
        current = [renamed.get(sku, sku) for sku in ids]
        wanted = [new == old or new not in listed for old, new in zip(ids, current, strict=True)]
        products = products.set_column(0, "product", pa.array(current)).filter(wanted)
    others = products.column_names[1:]
    single = products.group_by("product", use_threads=False).aggregate(
        [(n, "last") for n in others]
    )
    return single.rename_columns(products.column_names)


def _places(names: list[str], options: Options) -> dict[str, int] | None:
    if all(
        place_of(shopify_products.COLUMNS[role], names) is not None
        for role in shopify_products.SIGNATURE
    ):
        return places_of(shopify_products.COLUMNS, names, {})
    named = place_of(options.product_column, names) if options.product_column else None
    places = places_of(_COLUMNS, names, {} if named is None else {"product": named})
    if "product" not in places:
        return None
    for place, name in enumerate(names):
        if place not in places.values() and key(name):
            places["attribute " + re.sub(r"\W+", "_", name.lower()).strip("_")] = place
    return places


def _products(table: RawTable, places: dict[str, int], options: Options) -> list[pa.Table]:
    chunks = [pa.table(cells) for cells in cells_of(table, places)]
    if not chunks:
        return []
    joined = stacked(chunks)
    cells = {name: as_array(joined[name]) for name in joined.column_names}
    if (broken := np.flatnonzero(~blank(cells, "broken"))).size:
        first = int(broken[0])
        raise DataError(
            f"The catalogue, {table.label}, has {cells['broken'][first]} on line "
            f"{cells['row'][first]}. Put quotes around cells that hold the separator."
        )
    if "handle" in cells:
        cells = shopify_products.variants_of(cells)
    elif "available" in cells:
        cells["available"] = flags(cells, "available", yes=_IN_STOCK, no=rf"{_GONE}|-.+|[0.,]+")
    if "price" in cells:
        numbers = NumberSpelling(options.decimal_comma, table.separator)
        numbers.observe(cells["price"])
        numbers.settle(table.label)
        prices = numbers.read(cells["price"])
        cells["price"] = pc.if_else(pc.is_finite(prices), prices, None)
    for role in cells.keys() & {"product", "variant_id"}:
        if (blank(cells, role) | matches(cells, role, r"(0|[1-9]\d*)([.,]00?)?")).all():
            cells[role] = rewritten(cells[role], lambda ids: replaced(ids, r"[.,]00?$", ""))
    columns: Cells = {}
    for role, column in cells.items():
        if role not in ("row", "broken"):
            columns.setdefault(role.removeprefix("attribute "), decoded(column))
    return [pa.table(columns)]
