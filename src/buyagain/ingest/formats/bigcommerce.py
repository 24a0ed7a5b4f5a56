"""BigCommerce's order export: a row per order, with its lines packed into one cell."""

import re

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, explode

_ROLES = {
    "Qty": "quantity",
    "SKU": "product",
    "Name": "name",
    "Variation Details": "variant",
    "Unit Price": "price",
}
# Names hold commas and bars, so only the labels can mark where a field ends.
_LABEL = re.compile(rf"(?:^|,\s*)Product (ID|Weight|Total Price|{'|'.join(_ROLES)}):")


def _lines(packed: str | None) -> list[dict[str, str]]:
    lines = []
    for line in re.split(r"\|\s*(?=Product ID:)", packed) if packed else []:
        _, *parts = _LABEL.split(line)
        fields = dict(zip(parts[::2], parts[1::2], strict=True))
        lines.append({role: fields.get(label, "") for label, role in _ROLES.items()})
    return lines


def _unpack(cells: Cells) -> Cells:
    return explode(cells, [_lines(cell) for cell in cells["items"].to_pylist()], _ROLES.values())


FORMAT = Format(
    name="bigcommerce",
    title="a BigCommerce order export",
    signature=("Order ID", "Product Details", "Order Status", "Customer Email|Billing Email"),
    columns={
        "order": "Order ID",
        "email": "Customer Email|Billing Email",
        "phone": "Customer Phone",
        "other_phone": "Billing Phone",
        "customer": "Customer ID",
        "date": "Order Date",
        "status": "Order Status",
        "items": "Product Details",
    },
    unpaid="pending",
    sale="awaiting payment|disputed|manual verification required",
    order_fields=(),
    unpack=_unpack,
)
