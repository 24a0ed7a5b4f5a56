"""Whether a catalogue's products can be bought."""

import numpy as np
import pyarrow as pa

from buyagain.ingest.parsing.cells import Cells, is_missing, matches, parse_booleans, to_mask
from buyagain.numeric.arrays import BoolArray

COLUMNS = {
    "available": "available|is_available|active|is_active|enabled",
    "published": "published|is_published|Published on online store|Veröffentlicht|Publicado|Publié"
    "|Pubblicato|Gepubliceerd",
    "product_status": "status|product_status|post_status",
    "visibility": "Visibility in catalog|catalog_visibility|visibility|visible",
    "in_stock": "in_stock|availability|stock_status|Vorrätig?|¿En inventario?|Em estoque?|En stock"
    "|Op voorraad?",
    "stock": "stock|stock_quantity|inventory|inventory_quantity|Variant Inventory Qty",
    "tracked": "Variant Inventory Tracker|inventory_tracker|track_inventory|manage_stock",
    "backorders": "Variant Inventory Policy|inventory_policy|Continue selling when out of stock"
    "|Backorders allowed?|backorders|allow_backorders",
}
# These hold for a product with all its variants.
OF_PRODUCT = ("published", "product_status", "visibility")

_ON_SALE = "available|active|enabled|publish(ed)?|visible"
_OFF_SALE = (
    "(un|not )available|discontinued|inactive|disabled|archived|draft|unlisted|unpublished|hidden"
    "|private|pending|future|trash"
)
_IN_STOCK = r"in[ _-]?stock|low stock|(on)?[ _-]?back[ _-]?order|[\d.,]*[1-9][\d.,]*"
_OUT_OF_STOCK = r"out[ _-]?of[ _-]?stock|sold[ _-]?out|'?-.+|[0.,]+"


def availability(cells: Cells) -> pa.Array:
    """Return false for what is off sale, or sold out with no back orders; null if nothing says."""

    def says(role: str, yes: str, no: str) -> tuple[BoolArray, BoolArray]:
        answers = parse_booleans(cells, role, yes=yes, no=no)
        return to_mask(answers), ~to_mask(answers.fill_null(True))

    # WooCommerce writes -1 for a draft and 2 for a product that awaits review.
    listed = [says(role, _ON_SALE, f"{_OFF_SALE}|'?-1|2") for role in OF_PRODUCT[:2]]
    listed.append(says("visibility", _ON_SALE, _OFF_SALE))
    listed.append(says("available", f"{_ON_SALE}|{_IN_STOCK}", f"{_OFF_SALE}|{_OUT_OF_STOCK}"))
    listed.append((says("in_stock", _ON_SALE, "")[0], matches(cells, "in_stock", _OFF_SALE)))
    in_stock, sold_out = says("in_stock", _IN_STOCK, _OUT_OF_STOCK)
    some, none = says("stock", _IN_STOCK, f"{_OUT_OF_STOCK}|{_OFF_SALE}")
    if "tracked" in cells:
        none &= ~is_missing(cells, "tracked") & ~says("tracked", "", "")[1]
    sold_out |= none & ~in_stock
    backorders = says("backorders", "continue|notify|allow(ed)?", "")[0]
    on, off = (np.any(rows, axis=0) for rows in zip(*listed, strict=True))
    on |= in_stock | some | backorders
    off |= sold_out & ~backorders
    return pa.array(~off, mask=~(on | off))
