"""Shopify's and WooCommerce's product exports, whose variants take fields from their product."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.parsing.cells import (
    Cells,
    as_text,
    coalesce,
    elementwise,
    is_missing,
    map_distinct,
    matches,
    null_where,
    regex_replace,
)
from buyagain.ingest.products import availability
from buyagain.output.frames import decoded

SHOPIFY_COLUMNS = {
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
    **availability.COLUMNS,
}
SHOPIFY_SIGNATURE = ("handle", "name", "option_1")
WOOCOMMERCE_COLUMNS = {"id": "ID", "parent": "Parent", "product": "SKU"}
WOOCOMMERCE_SIGNATURE = ("ID", "Type", "SKU", "Name", "Published")


def shopify_variants(cells: Cells) -> Cells:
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
    found |= {r: coalesce([cells[r], top[r]]) for r in cells if r.startswith("attribute ")}
    found |= {role: cells[role] for role in availability.COLUMNS if role in cells}
    found |= {role: top[role] for role in availability.OF_PRODUCT if role in cells}
    if "tracked" not in cells:
        found.pop("stock", None)  # it is 0 wherever Shopify does not track it
    return found | {"row": cells["row"]}


def woocommerce_variations(cells: Cells) -> Cells:
    """Complete each variation from its parent, which it names by SKU or as "id:17"."""
    ids = pc.binary_join_element_wise("id:", decoded(cells["id"]), "")
    named = decoded(cells["parent"]) if "parent" in cells else pa.nulls(len(ids), pa.string())
    rows = [pc.index_in(named, keys, skip_nulls=True) for keys in (decoded(cells["product"]), ids)]
    parent = {role: column.take(pc.coalesce(*rows)) for role, column in cells.items()}
    found = {role: column for role, column in cells.items() if role not in ("id", "parent")}
    further = {role for role in cells if role.startswith("attribute ")}
    for role in cells.keys() & {"category", "brand", "image_url", *further}:
        found[role] = coalesce([cells[role], parent[role]])
    for role in cells.keys() & set(availability.OF_PRODUCT):
        off_sale = ~matches(parent, role, r"1(\.0)?|visible")
        found[role] = coalesce([null_where(parent[role], ~off_sale), cells[role]])
    found["variant_id"] = null_where(cells["id"], is_missing(cells, "parent"))
    return found | {"product": coalesce([cells["product"], cells["name"]])}
