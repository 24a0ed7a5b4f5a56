"""Etsy's "Order Items" download. Sellers retitle listings often, and few set SKUs."""

import pyarrow.compute as pc

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import Cells, as_text, coalesce, map_distinct, regex_replace
from buyagain.output.frames import decoded


def _unpack(cells: Cells) -> Cells:
    if "variant" not in cells:
        return cells
    # What a buyer had engraved is personal, and makes no product of its own.
    engraving = r"(?is)(^|,)\s*Personali[sz]\w*\s*:.*"
    variant = as_text(map_distinct(cells["variant"], lambda v: regex_replace(v, engraving, "")))
    listing = map_distinct(cells["listing"], lambda ids: regex_replace(ids, r"[.,]00?$", ""))
    both = as_text(pc.binary_join_element_wise(decoded(listing), decoded(variant), " - "))
    listing = coalesce([both, listing])
    return cells | {"variant": variant, "listing": listing, "title": cells["name"]}


FORMAT = Format(
    name="etsy",
    title="Etsy order items",
    signature=("Sale Date", "Item Name", "Listing ID"),
    columns={
        "order": "Order ID",
        "customer": "Buyer User ID|Buyer",
        "email": "Buyer Email|Email",
        "date": "Sale Date",
        "product": "SKU",
        "listing": "Listing ID",
        "name": "Item Name",
        "variant": "Variations",
        "quantity": "Quantity",
        "amount": "Item Total",
        "price": "Price",
    },
    identity=("customer", "email"),
    named_customers=True,
    day_first=False,
    unpack=_unpack,
)
