"""A list of reminders as a table, or as events for Klaviyo."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from buyagain.days import to_date
from buyagain.errors import UsageError
from buyagain.ledger.catalogue import Catalogue
from buyagain.output import whole_file, write_table
from buyagain.reminders.choosing import Entry
from buyagain.state.reminders import Item
from buyagain.state.store import chunks

KLAVIYO_METRIC = "Reorder Due"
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
    def __init__(self, catalogue: Catalogue, day: int, shop_url: str | None) -> None:
        self.catalogue, self.date = catalogue, to_date(day)
        self.shop = shop_url and _shop_address(shop_url)
        if self.shop and not any(map(self._variant, catalogue.values("product"))):
            raise UsageError(
                "Cart links need Shopify's numeric variant ids, and the model has none. Give "
                "`fit` or `update` a --products file with a variant_id column."
            )

    def write(self, entries: Iterable[Entry], max_items: int, path: Path | None) -> None:
        if path and path.suffix.lower() == ".jsonl":
            with whole_file(path) as file:
                file.writelines(msgspec.json.encode(self._event(e)) + b"\n" for e in entries)
            return
        columns = CUSTOMER_COLUMNS | {
            f"{name}_{place}": kind
            for place in range(1, max_items + 1)
            for name, kind in ITEM_COLUMNS.items()
        }
        if path is None and sys.stdout.isatty():
            columns = {name: columns[name] for name in TERMINAL_COLUMNS}
        schema = pa.schema(columns)
        batches = (pa.Table.from_pylist(rows, schema) for rows in chunks(map(self._row, entries)))
        write_table(batches, schema, path)

    def _row(self, entry: Entry) -> dict[str, Any]:
        reminder, items = entry.reminder, list(map(self._item, entry.reminder.items))
        row = {"id": reminder.id, "customer": reminder.customer, "email": entry.email}
        row |= self._summary(entry, items)
        for place, item in enumerate(items, 1):
            row.update({f"{name}_{place}": value for name, value in item.items()})
        return row

    def _event(self, entry: Entry) -> dict[str, Any]:
        """Return the body of Klaviyo's POST /api/events, revision 2026-04-15."""

        def resource(kind: str, **attributes: object) -> dict[str, Any]:
            return {"data": {"type": kind, "attributes": attributes}}

        reminder, items = entry.reminder, list(map(self._item, entry.reminder.items))
        # An event also updates its profile, so our id must not go along with an address: it
        # would overwrite the external id that the shop has there.
        profile = {"email": entry.email} if entry.email else {"external_id": reminder.customer}
        return resource(
            "event",
            unique_id=reminder.id,
            metric=resource("metric", name=KLAVIYO_METRIC),
            profile=resource("profile", **profile),
            properties={
                "customer": reminder.customer,
                **self._summary(entry, items),
                "items": items,
            },
        )

    def _summary(self, entry: Entry, items: list[dict[str, Any]]) -> dict[str, Any]:
        names = ", ".join(item["name"] for item in items)
        return {"date": self.date, "products": names, "cart_url": self._cart(entry.reminder.items)}

    def _item(self, item: Item) -> dict[str, Any]:
        links = {name: self._cell(name, item.product) or "" for name in ("url", "image_url")}
        return {
            "product": item.product,
            "name": self._cell("name", item.product) or item.product,
            "reason": item.reason,
            "probability": item.probability,
            "runs_out": to_date(item.runs_out),
            "quantity": item.quantity,
            **{n: url if re.match("(?i)https?://", url) else None for n, url in links.items()},
        }

    def _cart(self, items: list[Item]) -> str | None:
        """Return Shopify's cart permalink for those of the items that have a variant id."""
        variants = ((self._variant(item.product), item.quantity) for item in items)
        lines = ",".join(f"{variant}:{quantity}" for variant, quantity in variants if variant)
        return f"{self.shop}/cart/{lines}" if self.shop and lines else None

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
