"""Shopify's order export: a row per line, with the order's own cells on its first row."""

import re

import pyarrow as pa

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, matches

SUBSCRIPTION_SOURCE = r"subscription_contract.*"
SUBSCRIPTION_TAG = r".*\b(subscription|recurring order)\b.*"


def is_renewal(source: str | None, tags: str | None) -> bool:
    """Say whether a subscription placed an order, for one that the API or a webhook gives."""
    signs = (SUBSCRIPTION_SOURCE, source), (SUBSCRIPTION_TAG, tags)
    return any(re.fullmatch(pattern, text or "", re.I) for pattern, text in signs)


def units_and_amount(
    ordered: float, left: float | None, price: float | None, discount: float
) -> tuple[float, float | None]:
    """Return a line's units after edits but before refunds, and what was paid for them.

    An edit lowers the current quantity as a refund does, so `left` is that plus the units
    refunded. The discount is for all that was first ordered.
    """
    units = ordered if left is None else min(ordered, left)
    return units, None if price is None else max(0, (price - discount / (ordered or 1)) * units)


def _adjust(cells: Cells) -> Cells:
    renewed = matches(cells, "source", SUBSCRIPTION_SOURCE)
    return {"subscription": pa.array(renewed | matches(cells, "tags", SUBSCRIPTION_TAG))}


FORMAT = Format(
    name="shopify",
    title="a Shopify order export",
    signature=("Lineitem quantity", "Lineitem name|Lineitem sku"),
    columns={
        "order": "Name|Order ID|Order Number",
        "shop_id": "Id",
        "email": "Email",
        "phone": "Phone",
        "other_phone": "Billing Phone",
        "shipping_phone": "Shipping Phone",
        "buyer_name": "Billing Name",
        "date": "Created at",
        "status": "Financial Status",
        "cancelled_at": "Cancelled at|Canceled at",
        "product": "Lineitem sku",
        "name": "Lineitem name",
        "variant_id": "Lineitem variant id",
        "vendor": "Vendor",
        "ships": "Lineitem requires shipping",
        "quantity": "Lineitem quantity",
        "price": "Lineitem price",
        "discount": "Lineitem discount",
        "consent": "Accepts Marketing",
        "source": "Source",
        "tags": "Tags",
    },
    order_fields=(*Format.order_fields, "shop_id", "cancelled_at", "consent", "source", "tags"),
    adjust=_adjust,
)
