"""Read a catalogue of products."""

from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.connectors import connect, is_shop
from buyagain.ingest.formats import describe_columns, plain
from buyagain.ingest.formats.format import NO_VARIANT, assign_columns, find_column
from buyagain.ingest.inference import read_chunks
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import (
    Cells,
    is_missing,
    map_distinct,
    matches,
    null_where,
    regex_replace,
)
from buyagain.ingest.parsing.numbers import NumberParser
from buyagain.ingest.products import availability, exports
from buyagain.ingest.products.renaming import read_sku_map
from buyagain.ingest.sources import flatten_sources, open_tables
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.ledger.records import PRODUCTS, stacked
from buyagain.output.frames import as_array, decoded
from buyagain.settings import column_key

_COLUMNS = {
    "product": f"variant_sku|{plain.FORMAT.columns['product']}|id",
    "name": f"name|title|{plain.FORMAT.columns['name']}|nombre|nome|nom|naam",
    # The finest level comes first: there, products stand in for each other.
    "category": "category|subcategory|product_category|product_type|categories|category_name"
    "|category_id|level_4|level_3|aisle|aisle_id|department|type|Kategorie|Kategorien"
    "|categoría|categorías|catégorie|catégories|categorieën",
    "price": f"price|regular_price|variant_price|{plain.FORMAT.columns['price']}",
    "variant_id": "variant_id|variation_id",
    "image_url": "image_url|image|image_link|image_src|images",
    "url": "url|product_url|link|permalink",
    "brand": "brand|brand_id|brand_name|manufacturer_id|manufacturer|vendor|brands",
    **availability.COLUMNS,
}
_KNOWN = {
    normalize_name(n)
    for c in (*_COLUMNS.values(), *exports.SHOPIFY_COLUMNS.values())
    for n in c.split("|")
}


def read_catalogue(source: Any, *more: Any, **options: Any) -> pa.Table:
    """Return a row per product: the columns of PRODUCTS, and then any others as text.

    Several sources add up, and a later one's values win. It takes the options of `read_orders`,
    so that one set can serve both.
    """
    settings, parts, error = Options.of(options), [], None
    known = _KNOWN | {normalize_name(settings.product_column)}
    given = flatten_sources([source, *more])
    given = [connect(one).catalogue() if is_shop(one) else one for one in given]
    with closing(open_tables(given, known, settings)) as tables:
        for table in tables:
            if (positions := _positions(table.names, settings)) is not None:
                parts += _products(table, positions, settings)
                continue
            error = DataError(
                f"The catalogue, {table.label}, has no column of product ids. Call it 'product' "
                f"or 'sku'. {describe_columns(table) if any(table.names) else 'It is empty.'}"
            )
            if not table.optional:
                raise error
    products = stacked([PRODUCTS.empty_table(), *parts])
    products = products.filter(pc.is_valid(products["product"]))
    if not len(products):
        raise error or DataError("The catalogue lists no products. Check the export.")
    if renamed := read_sku_map(settings.sku_map):
        # A replaced product's row describes its successor only if that has no row of its own.
        ids, listed = products["product"].to_pylist(), set(products["product"].to_pylist())
        current = [renamed.get(sku, sku) for sku in ids]
        wanted = [new == old or new not in listed for old, new in zip(ids, current, strict=True)]
        products = products.set_column(0, "product", pa.array(current)).filter(wanted)
    others = products.column_names[1:]
    single = products.group_by("product", use_threads=False).aggregate(
        [(n, "last") for n in others]
    )
    return single.rename_columns(products.column_names)


def catalogue_column(name: str, columns: list[str]) -> str | None:
    """Return the column of a catalogue that a file's column became, as Vendor does `brand`."""
    if (place := find_column(name, columns)) is not None:
        return columns[place]
    roles = (role for role, names in _COLUMNS.items() if find_column(names, [name]) is not None)
    return next((role for role in roles if role in columns), None)


def _positions(names: list[str], options: Options) -> dict[str, int] | None:
    if all(
        find_column(exports.SHOPIFY_COLUMNS[role], names) is not None
        for role in exports.SHOPIFY_SIGNATURE
    ):
        positions = assign_columns(exports.SHOPIFY_COLUMNS, names, {})
        # Of its fifty other columns, only those named are worth keeping.
        named_features = {
            f"attribute {name}": find_column(name, names) for name in options.features
        }
        return positions | {role: at for role, at in named_features.items() if at is not None}
    named = find_column(options.product_column, names) if options.product_column else None
    positions = {} if named is None else {"product": named}
    if all(find_column(name, names) is not None for name in exports.WOOCOMMERCE_SIGNATURE):
        positions = assign_columns(exports.WOOCOMMERCE_COLUMNS, names, positions)
    positions = assign_columns(_COLUMNS, names, positions)
    if "product" not in positions:
        return None
    for position, name in enumerate(names):
        if position not in positions.values() and normalize_name(name):
            positions["attribute " + column_key(name)] = position
    return positions


def _products(table: RawTable, positions: dict[str, int], options: Options) -> list[pa.Table]:
    chunks = [pa.table(cells) for cells in read_chunks(table, positions)]
    if not chunks:
        return []
    joined = stacked(chunks)
    cells = {name: as_array(joined[name]) for name in joined.column_names}
    if (malformed := np.flatnonzero(~is_missing(cells, "malformed"))).size:
        first = int(malformed[0])
        raise DataError(
            f"The catalogue, {table.label}, has {cells['malformed'][first]} on line "
            f"{cells['row'][first]}. Put quotes around cells that hold the separator."
        )
    if "handle" in cells:
        cells = exports.shopify_variants(cells)
    elif "id" in cells:
        cells = exports.woocommerce_variations(cells)
    cells["available"] = availability.availability(cells)
    if "variant_id" in cells:
        cells["variant_id"] = null_where(
            cells["variant_id"], matches(cells, "variant_id", NO_VARIANT)
        )
    if "price" in cells:
        numbers = NumberParser(options.decimal_comma, table.separator)
        numbers.observe(cells["price"])
        numbers.infer_format(table.label)
        prices = numbers.read(cells["price"])
        cells["price"] = pc.if_else(pc.is_finite(prices), prices, None)
    for role in cells.keys() & {"product", "variant_id"}:
        if (is_missing(cells, role) | matches(cells, role, r"(0|[1-9]\d*)([.,]00?)?")).all():
            cells[role] = map_distinct(cells[role], lambda ids: regex_replace(ids, r"[.,]00?$", ""))
    columns: Cells = {}
    for role, column in cells.items():
        if role == "available" or role not in ("row", "malformed", *availability.COLUMNS):
            columns.setdefault(role.removeprefix("attribute "), decoded(column))
    return [pa.table(columns)]
