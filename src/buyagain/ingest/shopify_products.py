"""Shopify's product export, read as a catalogue."""

import numpy as np
import pyarrow as pa

from buyagain.frames import decoded
from buyagain.ingest.cells import (
    Cells,
    as_text,
    coalesce,
    elementwise,
    is_missing,
    map_distinct,
    matches,
    null_where,
    parse_booleans,
    regex_replace,
)

COLUMNS = {
    "handle": "Handle|URL handle",
    "product": "Variant SKU|SKU",
    "name": "Title",
    **{f"option_{n}": f"Option{n} Value" for n in (1, 2, 3)},
    "category": "Type",
    "taxonomy": "Product Category",
    "brand": "Vendor",
    "price": "Variant Price|Price",
    "variant_id": "Variant ID",
    "variant_image": "Variant Image|Variant image URL",
    "image_url": "Image Src|Product image URL",
    "status": "Status",
}
SIGNATURE = ("handle", "name", "option_1")


def variants_of(cells: Cells) -> Cells:
    """Return a row per variant. The product's own fields are on its first row only."""
    _, firsts, owners = np.unique(
        np.asarray(cells["handle"].indices.fill_null(-1)), return_index=True, return_inverse=True
    )
    top = {role: column.take(firsts[owners]) for role, column in cells.items()}
    variants = [
        decoded(null_where(cells[role], matches(cells, role, "Default Title"))).to_pylist()
        for role in ("option_1", "option_2", "option_3")
        if role in cells
    ]
    names = [
        " - ".join(filter(None, [title, " / ".join(filter(None, options))]))
        for title, *options in zip(top["name"].to_pylist(), *variants, strict=True)
    ]
    found = {"name": as_text(pa.array(names, pa.string()))}
    skus = [cells["product"]] if "product" in cells else []
    skus = [map_distinct(sku, lambda ids: regex_replace(ids, r"^'(\d+)$", r"\1")) for sku in skus]
    found["product"] = null_where(coalesce([*skus, found["name"]]), is_missing(cells, "option_1"))
    found["url"] = map_distinct(cells["handle"], elementwise("/products/{}".format, pa.string()))
    choices = {
        "category": [top.get("category"), top.get("taxonomy")],
        "brand": [top.get("brand")],
        "image_url": [cells.get("variant_image"), top.get("image_url")],
        "price": [cells.get("price")],
        "variant_id": [cells.get("variant_id")],
    }
    for role, columns in choices.items():
        if given := [column for column in columns if column is not None]:
            found[role] = coalesce(given)
    if "status" in cells:
        found["available"] = parse_booleans(
            top, "status", yes="active|unlisted", no="draft|archived"
        )
    return found | {"row": cells["row"]}
