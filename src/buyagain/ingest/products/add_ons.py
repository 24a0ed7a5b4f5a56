"""Find the add-ons that checkout apps sell as line items, such as parcel protection.

Their names vary too much for a list, and no one sign sets them apart from digital goods.
"""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.customers import identity
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import (
    Cells,
    coalesce,
    distinct_rows,
    is_among,
    map_distinct,
    matches,
    parse_booleans,
    regex_replace,
    to_mask,
)
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import decoded

_APPS = (
    r"(re:?do|route|seel|navidium|corso|onward|extend|clyde|mulberry|insureful|ship ?(insure|aid)"
    r"|ecocart|cloverly|savedby|loop returns|swap commerce)( \w+)?|.*(protect|insur).*"
)
_COVER = r"(prote\w*|insur\w*|assurance|cover(age)?|guarantee)"
COVER_WORDS = (
    rf".*({identity.PARCEL}\W+(\w+\W+)?{_COVER}\b|{_COVER}\W+(my|your|for)\W+{identity.PARCEL}"
    r"|(free|unlimited|easy) returns?\b|worry.free|checkout ?(\+|plus)|protection plan"
    r"|extended warranty|carbon.neutral (order|shipping|delivery)).*"
)
_DIGITAL = r".*\b(e-?book|pdf|download|digital|printable|course|guide|mp3|audio|video)\b.*"
_PRICE = r"[$€£] ?\d[\d.,]*|\d[\d.,]* ?([$€£]|USD|EUR|GBP|CAD|AUD)"
_PRICE_IN_NAME = rf" *[-–(]? *({_PRICE})\)?"

# Enough orders for "never bought alone" to mean something.
MANY_ORDERS = 5
ADD_ON_SCORE = 3
# A product that a model already has is given up only on stronger evidence.
CERTAIN_SCORE = 5


class Evidence(NamedTuple):
    """What the lines of one product show."""

    lines: int
    alone: int  # lines of orders that held nothing else
    priced_names: int  # different names with a price in them
    app_vendor: bool
    outside_vendor: bool  # whose products are never shipped, in a shop that ships
    cover_words: bool
    digital_words: bool
    shipped: bool
    not_shipped: bool


def add_on_score(product: Evidence) -> int:
    """Weigh the signs. What people mostly order on its own is a product, whatever it seems."""
    if product.alone > product.lines / 2:
        return 0
    # One priced name is enough beside the words for cover.
    priced = product.priced_names + product.cover_words > 1
    signs = 3 * product.app_vendor + 2 * product.cover_words + 2 * priced
    signs += product.not_shipped + product.outside_vendor + (product.lines >= MANY_ORDERS)
    signs -= 3 * (product.alone > product.lines / 10)
    return signs - 2 * product.shipped - 2 * product.digital_words


def without_price(name: str) -> str:
    return re.sub(_PRICE_IN_NAME, "", name[:300])


def product_keys(cells: Cells) -> pa.Array:
    """Return each row's SKU, or else its name without a price."""
    columns = [cells["product"]] if "product" in cells else []
    if "name" in cells and (not columns or columns[0].null_count):
        columns.append(map_distinct(cells["name"], lambda v: regex_replace(v, _PRICE_IN_NAME, "")))
    return coalesce(columns)


class AddOnFinder:
    """Gathers evidence from all tables. `decide` adds its results to the options' `learned`."""

    def __init__(self, options: Options) -> None:
        self._options, self._parts = options, list[pa.Table]()
        self._shipping_vendors: set[str] = set()
        self.findings = Counter[tuple[str, str]]()

    def observe(self, cells: Cells) -> None:
        """Count the lines of every product that shows any sign."""
        ships = parse_booleans(cells, "ships", yes="sim", no="não")
        if "vendor" in cells:
            vendors = decoded(pc.unique(cells["vendor"].filter(ships))).drop_null()
            self._shipping_vendors.update(vendors.to_pylist())
        suspect = matches(cells, "name", f"{COVER_WORDS}|.*({_PRICE}).*")
        suspect |= matches(cells, "vendor", _APPS) | ~to_mask(ships.fill_null(True))
        if not suspect.any():
            return
        keys = product_keys(cells)
        rows = {role: cells.get(role, pa.nulls(len(keys), "string")) for role in ("name", "vendor")}
        rows |= {"key": keys, "ships": ships, "alone": pa.array(_bought_alone(cells, keys))}
        own = is_among(keys, decoded(pc.unique(keys.filter(suspect))).drop_null())
        rows = {name: column.filter(own) for name, column in rows.items()}
        self._parts.append(distinct_rows(rows, list(rows), [([], "count_all")]))

    def decide(self) -> None:
        by_product: dict[str, list[dict[str, Any]]] = {}
        for row in (row for part in self._parts for row in part.to_pylist()):
            by_product.setdefault(row["key"], []).append(row)
        learned = self._options.learned
        add_ons = {*learned.add_ons, *map(str, self._options.add_ons)}
        goods = {*learned.goods, *map(str, self._options.keep_products)}
        goods -= set(map(str, self._options.add_ons))
        for key in by_product.keys() - add_ons - goods:
            product = self._evidence(by_product[key])
            score = add_on_score(product)
            if score >= ADD_ON_SCORE and (score >= CERTAIN_SCORE or not self._is_known(key)):
                add_ons.add(key)
            elif product.cover_words and product.shipped and product.alone > product.lines / 2:
                goods.add(key)
            elif (
                score > 1
                and product.cover_words
                and identity.is_product(by_product[key][0]["name"] or "")
            ):
                self.findings["possible add-on", key] = product.lines
        self._parts, learned.add_ons, learned.goods = [], sorted(add_ons - goods), sorted(goods)

    def _is_known(self, product: str) -> bool:
        known = self._options.known_products
        return known is not None and pc.index(known["product"], product).as_py() >= 0

    def _evidence(self, rows: list[dict[str, Any]]) -> Evidence:
        names, vendors, ships = (
            {row[column] for row in rows} - {None} for column in ("name", "vendor", "ships")
        )

        def count(pattern: str, texts: set[str]) -> int:
            return sum(bool(re.fullmatch(pattern, text[:300], re.I | re.S)) for text in texts)

        never_ships = (
            bool(vendors and self._shipping_vendors) and not vendors & self._shipping_vendors
        )
        return Evidence(
            lines=sum(row["count_all"] for row in rows),
            alone=sum(row["count_all"] for row in rows if row["alone"]),
            priced_names=count(f".*({_PRICE}).*", names),
            app_vendor=count(_APPS, vendors) > 0,
            outside_vendor=never_ships and False in ships,
            cover_words=count(COVER_WORDS, names) > 0,
            digital_words=count(_DIGITAL, names) > 0,
            shipped=True in ships,
            not_shipped=False in ships,
        )


def _bought_alone(cells: Cells, keys: pa.Array) -> BoolArray:
    """Mark the rows of orders that hold one product only. Without order ids, any might."""
    if "order" not in cells:
        return np.ones(len(keys), bool)
    orders, products = (np.asarray(c.indices.fill_null(-1)) + 1 for c in (cells["order"], keys))
    last = np.zeros(orders.max() + 1, products.dtype)
    last[orders] = products
    mixed = np.bincount(orders, products != last[orders]) > 0
    return np.asarray(~mixed[orders] | (orders == 0))
