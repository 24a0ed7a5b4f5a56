"""Pull shops into a reading, so that their orders are cleaned and merged as an export's are."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from buyagain.days import to_day
from buyagain.errors import DataError
from buyagain.ingest.connectors import connect
from buyagain.ingest.connectors.connector import ORDER_ROWS, Connector, tables_of
from buyagain.ingest.formats import ColumnMapping
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import Cells, is_missing
from buyagain.ingest.pipeline import ReadPipeline
from buyagain.ingest.products.catalogue import read_catalogue
from buyagain.ingest.sources.table import Chunk, RawTable, numbered_chunks
from buyagain.ledger.records import CONTACTS, LINES


def pull(
    urls: list[str], reading: ReadPipeline, options: Options
) -> tuple[pa.Table | None, list[int]]:
    """Return the shops' catalogue and deleted orders, and note their cursors in `options.sources`.

    Nothing lasts until a model is saved with all of it.
    """
    shops = {shop.url: shop for shop in (connect(url, options.sources) for url in urls)}
    catalogues, deleted = [], []
    for url, shop in shops.items():
        catalogues.append(shop.catalogue())
        _read_orders(shop, reading, options.changes_only)
        if options.is_first_reading and not reading.has_rows:
            raise DataError(f"{url} has no orders yet, so there is nothing to learn from.")
        deleted += shop.deleted_orders()
        # Last, so that every buyer is among them, with as late a choice as can be had.
        contacts = tables_of(shop.contacts(options.changes_only), CONTACTS)
        reading.add_contacts(pa.concat_tables(contacts))
        options.sources[url] = shop.memory | {"fetched": shop.http.began.date().isoformat()}
    listed = [table for table in catalogues if len(table)]
    return read_catalogue(listed, sku_map=reading.renamed) if listed else None, deleted


def _read_orders(shop: Connector, reading: ReadPipeline, changes_only: bool) -> None:
    def read(columns: list[int]) -> Iterator[Chunk]:
        tables = tables_of(shop.orders(changes_only), ORDER_ROWS)
        return numbered_chunks(table.select(columns) for table in tables)

    title = f"orders from {type(shop).__name__}"
    format = replace(
        shop.export_format, title=title, order_fields=(), net_quantities="", adjust=_adjust
    )
    positions = {role: place for place, role in enumerate(ORDER_ROWS.names)}
    names = ["sku" if role == "product" else role for role in positions]  # ids, and never words
    table = RawTable(shop.url, names, read, fetched_on=to_day(shop.http.began))
    reading.profile(table, ColumnMapping(format, positions, {}))


def _adjust(cells: Cells) -> Cells:
    changed = cells["updated_at"]
    return {
        "returned": pa.array(~is_missing(cells, "refers_to")),
        "updated_at": changed.dictionary.cast(LINES.field("updated_at").type).take(changed.indices),
    }
