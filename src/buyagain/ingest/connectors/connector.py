"""What a connector gives: rows that are cleaned as an export's are, products and contacts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, TypeAlias

import httpx
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ingest.formats.format import PHONES, Format
from buyagain.ingest.parsing.cells import normalize_unicode
from buyagain.ledger.records import PRODUCTS, with_column
from buyagain.remote import Api, checked_url, is_loopback

Row: TypeAlias = dict[str, Any]

ROWS_PER_TABLE = 50_000
# A row for each line of an order or refund. The names are the roles in formats/format.py.
_TEXT = (
    *("order", "shop_id", "date", "updated_at", "status", "cancelled_at", "refers_to"),
    *("email", *PHONES, "buyer_name", "product", "name", "variant_id", "vendor"),
)
ORDER_ROWS = pa.schema(
    dict.fromkeys(_TEXT, pa.string())
    | dict.fromkeys(("quantity", "amount", "price"), pa.float64())
    | dict.fromkeys(("ships", "subscription"), pa.bool_())
)
PRODUCT_ROWS = PRODUCTS.append(pa.field("brand", pa.string()))


class Connector(ABC):
    """One pull from one shop. It changes nothing: the model stores `memory` with the orders."""

    url: str  # in the one spelling under which a model remembers the shop
    http: Api
    export_format: Format  # whose rules its orders follow
    # Changes are asked for again from this long before the cursor, as some become visible late.
    overlap: timedelta
    # Cursors by what they follow, and `site`, the storefront's address. JSON must hold it.
    memory: dict[str, Any]

    @abstractmethod
    def __init__(self, address: str) -> None:
        """Check the address, which is the URL without its scheme, and find the secrets."""

    @abstractmethod
    def check(self) -> list[str]:
        """Test the connection and its permissions, and return what the user should know."""

    @abstractmethod
    def products(self) -> Iterable[Row]:
        """Yield PRODUCT_ROWS for all that the shop lists, with the SKU, if any, as `product`."""

    @abstractmethod
    def orders(self, changes_only: bool) -> Iterable[Row]:
        """Yield ORDER_ROWS, each order's together. Quantities are before refunds."""

    def contacts(self, changes_only: bool) -> Iterable[Row]:
        """Yield CONTACTS for the shop's customers, if it holds their consent."""
        return ()

    def deleted_orders(self) -> list[int]:
        """Return the `shop_id` of the orders that were deleted since the last pull."""
        return []

    def catalogue(self) -> pa.Table:
        rows = pa.concat_tables(tables_of(self.products(), PRODUCT_ROWS)).combine_chunks()
        names = normalize_unicode(rows["name"])
        skus = rows["product"].to_pylist()
        ids = [
            sku if (sku or "").strip() else name
            for sku, name in zip(skus, names.to_pylist(), strict=True)
        ]
        rows = with_column(rows, "product", pa.array(ids, pa.string()))
        # Of the variants that share a SKU the last counts, so let it be one that is on sale.
        return with_column(rows, "name", names).sort_by("available")

    def since(self, cursor: str, changes_only: bool = True) -> datetime | None:
        if not changes_only or cursor not in self.memory:
            return None
        return datetime.fromisoformat(self.memory[cursor]) - self.overlap

    def advance(self, cursor: str, changed_at: str) -> None:
        """Move a cursor to a change that was seen, but not past the start of this pull.

        Both times are the shop's. What changed during the pull may or may not have been in it.
        """
        moment = min(datetime.fromisoformat(changed_at), self.http.began).astimezone(UTC)
        self.memory[cursor] = max(self.memory.get(cursor, ""), moment.isoformat("T", "seconds"))


def shop_address(address: str) -> httpx.URL:
    """Return where a shop is called: over https, unless it is on this machine."""
    url = checked_url(f"https://{address.rstrip('/')}", "The shop's URL")
    if url.query or url.fragment or "://" in address:
        raise UsageError(
            "Write the shop as shopify://NAME or woocommerce://HOST, with no https:// and no "
            "parameters. Secrets go in the environment."
        )
    return url.copy_with(scheme="http") if is_loopback(url.host) else url


def tables_of(rows: Iterable[Row], schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the rows in tables of a bounded size, of which the last may be empty."""
    rest = iter(rows)
    while True:
        table = pa.Table.from_pylist(list(islice(rest, ROWS_PER_TABLE)), schema)
        yield table
        if len(table) < ROWS_PER_TABLE:
            return
