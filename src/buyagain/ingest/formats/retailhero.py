"""X5 RetailHero's purchases.csv: a row per line, each with the sum of its whole order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells


def _adjust(cells: Cells) -> Cells:
    changed = {}
    if "quantity" in cells:
        # Goods sold by weight are rounded down to 0, and were bought all the same.
        changed["quantity"] = pc.if_else(pc.equal(cells["quantity"], 0.0), 1.0, cells["quantity"])
    if {"total", "order"} <= cells.keys() and "amount" not in cells:
        # Equal shares keep the basket's total, which is all that the file says for certain.
        orders = np.asarray(cells["order"].indices.fill_null(-1)) + 1
        changed["amount"] = pc.divide(cells["total"], pa.array(np.bincount(orders)[orders]))
    return changed


FORMAT = Format(
    name="retailhero",
    title="RetailHero purchases",
    signature=("client_id", "transaction_datetime", "product_id", "product_quantity"),
    columns={
        "customer": "client_id",
        "order": "transaction_id",
        "date": "transaction_datetime",
        "product": "product_id",
        "quantity": "product_quantity",
        "total": "purchase_sum",
        "age": "age",
        "gender": "gender",
    },
    order_fields=(),
    verbatim=True,
    whole_orders=False,
    local_time=False,
    adjust=_adjust,
)
