"""Odoo's export of sales orders or their lines, under technical field names or English labels."""

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import (
    Cells,
    as_text,
    map_distinct,
    matches,
    null_where,
    regex_replace,
)

# A product's display name starts with its reference: "[TEA-1] Green tea".
_REFERENCE = r"(?s)\[([^\]]+)\] (.*)"


def _paths(prefixes: list[str], fields: str) -> str:
    """Name each field as it is reached from an order and from a line."""
    return "|".join(prefix + field for field in fields.split("|") for prefix in prefixes)


_LINE = ["order_line/", "Order Lines/", ""]
_ORDER = [
    *(line + order for line in _LINE for order in ("order_id/", "Order Reference/")),
    *reversed(_LINE),
]
_PARTNER = _paths(_ORDER, "partner_id|order_partner_id|Customer").split("|")
_PRODUCT = _paths(_LINE, "product_id|Product|Product Variant|product_template_id").split("|")


def _unpack(cells: Cells) -> Cells:
    if "name" not in cells or not (referenced := matches(cells, "name", _REFERENCE)).any():
        return cells
    reference, name = (
        map_distinct(cells["name"], lambda names: regex_replace(names, f"^{_REFERENCE}", part))  # noqa: B023
        for part in (r"\1", r"\2")
    )
    return {"product": as_text(null_where(reference, ~referenced))} | cells | {"name": name}


FORMAT = Format(
    name="odoo",
    title="an Odoo sales export",
    signature=(
        f"{_paths(_LINE, 'product_uom_qty')}|Order Lines/Quantity|Order Lines/Ordered Quantity",
    ),
    columns={
        "customer": _paths(_PARTNER, "/id|/Database ID|/External ID"),
        "email": _paths(_PARTNER, "/email"),
        "customer_name": _paths(_PARTNER, "|/display_name|/name"),
        "date": _paths(_ORDER, "date_order|Order Date|Confirmation Date|create_date|Creation Date"),
        "status": _paths(_ORDER, "state|Status|Order Status"),
        "product": _paths(_PRODUCT, "/default_code|/Internal Reference"),
        "name": f"{_paths(_PRODUCT, '|/display_name|/name')}|order_line/name"
        "|Order Lines/Description",
        "order": f"order_line/order_id/name|order_id/name|{_paths(_ORDER, 'Order Reference')}"
        "|order_line/order_id|order_id|name|Number|id",
        "quantity": _paths(_LINE, "product_uom_qty|Quantity|Ordered Quantity"),
        "amount": _paths(_LINE, "price_subtotal|Subtotal"),
        "price": _paths(_LINE, "price_unit|Unit Price"),
    },
    identity=("customer", "email"),
    named_customers=True,
    sale="sales? order|locked|bon de commande|verkaufsauftrag|(pedido|orden) de ven[td]as?",
    unpaid="sent",
    unpack=_unpack,
)
