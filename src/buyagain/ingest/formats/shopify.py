"""Shopify's order export: a row per line, with the order's own cells on its first row."""

import pyarrow as pa

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, matches

SUBSCRIPTION_SOURCE = r"subscription_contract.*"
SUBSCRIPTION_TAG = r".*\b(subscription|recurring order)\b.*"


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
