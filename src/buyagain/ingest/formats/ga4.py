"""Google Analytics 4 events, as exported from BigQuery: a row per event, with nested items."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, as_text, explode, matches, null_where
from buyagain.output.frames import array_of

_ROLES = {
    "item_id": "product",
    "item_name": "name",
    "item_variant": "variant",
    "item_category": "category",
    "quantity": "quantity",
    "price": "price",
}


def _objects(cell: str | None) -> list[dict[str, Any]]:
    with suppress(ValueError, RecursionError):
        value = json.loads(cell or "[]")
        return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]
    return []


def _unpack(cells: Cells) -> Cells:
    purchase = matches(cells, "event", "purchase")
    ignored = ~(purchase | matches(cells, "event", "refund"))

    def nested(role: str) -> list[list[dict[str, Any]]]:
        return [_objects(cell) for cell in null_where(cells[role], ignored).to_pylist()]

    if "ecommerce" in cells:
        ids = [found[0].get("transaction_id") if found else None for found in nested("ecommerce")]
        cells = {"order": as_text(array_of(ids))} | cells
        del cells["ecommerce"]
    # Reloading the thank-you page sends the purchase again; the earliest event is the real one.
    events = zip(cells["date"].to_pylist(), cells["row"].to_pylist(), strict=True)
    copies = pa.array([f"{day} {row:010}" for day, row in events], pa.string(), mask=~purchase)
    items = [
        [{role: item.get(name) for name, role in _ROLES.items()} for item in row]
        for row in nested("items")
    ]
    return explode(cells | {"copy": copies}, items, _ROLES.values())


def _adjust(cells: Cells) -> Cells:
    refund = matches(cells, "event", "refund")
    link = {"refers_to": null_where(cells["order"], ~refund)} if "order" in cells else {}
    return {"returned": pa.array(refund), **link}


FORMAT = Format(
    name="ga4",
    title="Google Analytics 4 events",
    signature=("event_name", "event_date", "items"),
    columns={
        "customer": "user_id",
        "date": "event_date",
        "instant": "event_timestamp",
        "event": "event_name",
        "order": "transaction_id",
        "ecommerce": "ecommerce",
        "items": "items",
    },
    order_fields=("customer",),
    orders_span_files=True,
    unpack=_unpack,
    adjust=_adjust,
    drop_rules={"not a purchase event": lambda cells: ~matches(cells, "event", "purchase|refund")},
    no_customer_advice="Export user_id too: user_pseudo_id names a browser, not a person.",
)
