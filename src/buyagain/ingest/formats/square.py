"""Square's item details: a row per line. A refund is a negative row under the same payment."""

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, coalesce, matches, null_where


def _unpack(cells: Cells) -> Cells:
    ids = [cells[role] for role in ("order", "transaction") if role in cells]
    return (cells | {"order": coalesce(ids)}) if ids else cells


def _adjust(cells: Cells) -> Cells:
    if "order" not in cells:
        return {}
    return {"refers_to": null_where(cells["order"], ~matches(cells, "event", "refund"))}


FORMAT = Format(
    name="square",
    title="Square item details",
    signature=("Price Point Name", "Item", "Qty"),
    columns={
        "order": "Payment ID",
        "transaction": "Transaction ID",
        "customer": "Customer ID",
        "date": "Date",
        "event": "Event Type",
        "product": "SKU",
        "name": "Item",
        "variant": "Price Point Name",
        "category": "Category",
        "type": "Itemization Type",
        "quantity": "Qty",
        "amount": "Net Sales|Gross Sales",
    },
    order_fields=("customer",),
    orders_span_files=True,
    unpack=_unpack,
    adjust=_adjust,
    drop_rules={"not a product": lambda cells: matches(cells, "type", "custom amount|gift card.*")},
)
