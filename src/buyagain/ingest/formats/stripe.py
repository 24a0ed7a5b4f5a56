"""Stripe's export of payments: a row per charge, with times in UTC."""

import pyarrow.compute as pc

from buyagain.ingest.formats import plain
from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, map_distinct, matches, null_where, regex_replace

# What Stripe and shop plugins write where the seller gave no description.
_NO_PRODUCT = r"payment for invoice|(.* )?(invoice|order) #?\S*\d\S*"
_RENEWAL = r"^Subscription (creation|update)$"


def _unpack(cells: Cells) -> Cells:
    if "name" not in cells:
        return cells
    names = null_where(cells["name"], matches(cells, "name", _NO_PRODUCT))
    names = map_distinct(names, lambda texts: regex_replace(texts, _RENEWAL, "Subscription"))
    return cells | {"name": names, "subscription": names}


def _adjust(cells: Cells) -> Cells:
    if not {"amount", "refunded"} <= cells.keys():
        return {}
    in_full = pc.greater_equal(cells["refunded"], cells["amount"])
    return {"void": pc.and_(in_full, pc.greater(cells["refunded"], 0))}


FORMAT = Format(
    name="stripe",
    title="Stripe payments",
    signature=("id", "Created date (UTC)|Created (UTC)", "Amount", "Description|Amount Refunded"),
    columns={
        "order": "id",
        "email": "Customer Email",
        "phone": "Customer Phone",
        "customer": "Customer ID",
        "buyer_name": "Card Name",
        "date": "Created date (UTC)|Created (UTC)",
        "status": "Status",
        "product": f"sku (metadata)|product_id (metadata)|{plain.SKU}",
        "name": "Description",
        "amount": "Amount",
        "refunded": "Amount Refunded",
    },
    identity=("customer", "email", "phone"),
    unpaid="pending|uncaptured|blocked|requires.*",
    order_fields=(),
    local_time=False,
    unpack=_unpack,
    adjust=_adjust,
)
