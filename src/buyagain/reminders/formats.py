"""A list of reminders as a table or as messages, with links to the shop."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from buyagain.days import to_date
from buyagain.destinations.klaviyo import event_of
from buyagain.errors import UsageError
from buyagain.messages.gate import Decision
from buyagain.messages.kinds import KINDS
from buyagain.output.files import file_of, whole_file, write_table
from buyagain.state.facts import Item
from buyagain.state.store import chunks
from buyagain.storage.version import Contents

VARIANT = re.compile(r"(?:gid://shopify/ProductVariant/)?([0-9]+)")

CUSTOMER_COLUMNS = {
    "id": pa.string(),
    "customer": pa.string(),
    "email": pa.string(),
    "date": pa.date32(),
    "products": pa.string(),
    "cart_url": pa.string(),
}
ITEM_COLUMNS = {
    "product": pa.string(),
    "name": pa.string(),
    "reason": pa.string(),
    "probability": pa.float64(),
    "runs_out": pa.date32(),
    "quantity": pa.int64(),
    "url": pa.string(),
    "image_url": pa.string(),
}
TERMINAL_COLUMNS = ("customer", "products", "reason_1")


class ListWriter:
    def __init__(self, model: Contents, day: int, shop_url: str | None) -> None:
        self.catalogue, self.date = model.statistics.catalogue, to_date(day)
        sites = (memory.get("site") for memory in model.sources.values())
        self.shop = _shop_address(shop_url) if shop_url else next(filter(None, sites), None)
        self.has_cart_links = all(url.startswith("shopify://") for url in model.sources)

    def write(self, entries: Iterable[Decision], max_items: int, out: str | Path | None) -> None:
        if (path := file_of(out)) and path.suffix.lower() == ".jsonl":
            with whole_file(path) as file:
                events = (event_of(m, KINDS[m["kind"]].metric) for m in map(self.message, entries))
                file.writelines(msgspec.json.encode(event) + b"\n" for event in events)
            return
        columns = CUSTOMER_COLUMNS | {
            f"{name}_{place}": kind
            for place in range(1, max_items + 1)
            for name, kind in ITEM_COLUMNS.items()
        }
        columns["kind"] = pa.string()
        if out is None and sys.stdout.isatty():
            columns = {name: columns[name] for name in TERMINAL_COLUMNS}
        schema = pa.schema(columns)
        batches = (pa.Table.from_pylist(rows, schema) for rows in chunks(map(self._row, entries)))
        write_table(batches, schema, out)

    def message(self, entry: Decision) -> dict[str, Any]:
        reminder, recipient = entry.message, entry.recipient
        assert reminder and recipient
        items = list(map(self._item, reminder.items))
        pages = filter(None, [*(item["url"] for item in items), self.shop])
        return {
            "id": reminder.id,
            "kind": reminder.kind,
            "customer": reminder.customer,
            "email": recipient.email,
            "phone": recipient.phone,
            "date": self.date,
            "products": ", ".join(item["name"] for item in items),
            "cart_url": self.shop and (self._cart(reminder.items) or next(pages)),
            "items": items,
        }

    def _row(self, entry: Decision) -> dict[str, Any]:
        row = self.message(entry)
        for place, item in enumerate(row.pop("items"), 1):
            row.update({f"{name}_{place}": value for name, value in item.items()})
        return row

    def _item(self, item: Item) -> dict[str, Any]:
        return {
            "product": item.product,
            "name": self._cell("name", item.product) or item.product,
            "reason": item.reason,
            "probability": item.probability,
            "runs_out": to_date(item.runs_out),
            "quantity": item.quantity,
            "url": self._link("url", item.product),
            "image_url": self._link("image_url", item.product),
        }

    def _link(self, column: str, product: str) -> str | None:
        """Return a whole web address. Shopify's product export gives only /products/HANDLE."""
        link = self._cell(column, product) or ""
        if link.startswith("/"):
            link = f"https:{link}" if link.startswith("//") else f"{self.shop or ''}{link}"
        return link if re.match("(?i)https?://", link) else None

    def _cart(self, items: list[Item]) -> str | None:
        """Return Shopify's cart permalink for those of the items that have a variant id."""
        variants = ((self._variant(item.product), item.quantity) for item in items)
        lines = ",".join(f"{variant}:{quantity}" for variant, quantity in variants if variant)
        return f"{self.shop}/cart/{lines}" if self.has_cart_links and lines else None

    def _variant(self, product: str) -> str | None:
        match = VARIANT.fullmatch(self._cell("variant_id", product) or "")
        return match[1] if match else None

    def _cell(self, column: str, product: str) -> str | None:
        value = self.catalogue.values(column)[self.catalogue.numbers[product]]
        return None if value is None else str(value)


def _shop_address(text: str) -> str:
    address = (text if "://" in text else f"https://{text}").rstrip("/")
    if not re.fullmatch(r"https?://[\w.-]+(:[0-9]+)?(/[\w.-]+)*", address):
        raise UsageError(f"{text!r} is not a shop's address. Write it as https://shop.example.com.")
    return address
