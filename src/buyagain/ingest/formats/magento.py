"""Magento's sales_order joined to sales_order_item: a row per line, with times in UTC."""

import pyarrow.compute as pc

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, is_missing, matches


def _adjust(cells: Cells) -> Cells:
    if "quantity" not in cells:
        return {}
    kept = cells["quantity"]
    for role in cells.keys() & {"cancelled", "refunded"}:
        kept = pc.subtract(kept, cells[role].fill_null(0.0))
    return {"quantity": pc.if_else(pc.less(kept, 0.0), 0.0, kept)}


FORMAT = Format(
    name="magento",
    title="Magento order items",
    signature=("qty_ordered", "increment_id|parent_item_id", "sku"),
    columns={
        "order": "increment_id|order_id",
        "email": "customer_email",
        "phone": "telephone",
        "customer": "customer_id",
        "buyer_name": "customer_lastname",
        "date": "created_at",
        "status": "status|state",
        "parent": "parent_item_id",
        "type": "product_type",
        "product": "sku",
        "name": "name",
        "quantity": "qty_ordered",
        "cancelled": "qty_canceled",
        "refunded": "qty_refunded",
        "price": "price",
    },
    net_quantities="qty_refunded",
    void="closed",
    sale="holded|payment_review",
    order_fields=(),
    local_time=False,
    adjust=_adjust,
    drop_rules={
        "part of the line above": lambda cells: ~is_missing(cells, "parent"),
        "not a product": lambda cells: matches(cells, "type", ".*giftcard"),
    },
)
