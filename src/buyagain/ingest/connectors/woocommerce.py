"""A WooCommerce shop, through its REST API v3: orders with their refunds, and products."""

import base64
import html
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, TypeVar

from msgspec import Struct

from buyagain import progress
from buyagain.errors import ServiceError
from buyagain.ingest.connectors.connector import Connector, Row, shop_address
from buyagain.ingest.formats.woocommerce import FORMAT
from buyagain.ledger.records import Kind
from buyagain.remote import Api, secrets

KEY, SECRET = "WOOCOMMERCE_CONSUMER_KEY", "WOOCOMMERCE_CONSUMER_SECRET"
PER_PAGE = 100
NO_CONSENT = (
    "WooCommerce keeps no marketing consent. Reminders need a list of subscribers among the "
    "orders, or consent-checked-elsewhere if your e-mail tool checks it."
)


class Resource(Struct):
    id: int


class Address(Struct):
    email: str | None = None
    phone: str | int | None = None
    last_name: str | None = None


class Item(Struct):
    quantity: float
    name: str = ""
    sku: str | int | None = None
    product_id: int = 0
    variation_id: int = 0
    total: float | None = None


class Refund(Resource):
    date_created: str
    line_items: list[Item] = []


class Order(Resource):
    number: str | int
    status: str
    date_created: str | None
    date_modified_gmt: str | None
    billing: Address
    line_items: list[Item]
    shipping: Address | None = None
    created_via: str | None = None
    refunds: list[Resource] = []


class Label(Struct):
    """A category, brand, picture or attribute."""

    name: str = ""
    src: str | None = None
    option: str = ""


class Variation(Resource):
    status: str
    parent_id: int = 0
    sku: str | int | None = None
    price: str | float | None = None
    permalink: str | None = None
    stock_status: str = "instock"
    purchasable: bool = True
    image: Label | None = None
    attributes: list[Label] = []


class Product(Variation):
    name: str = ""
    type: str = "simple"
    catalog_visibility: str = "visible"
    categories: list[Label] = []
    brands: list[Label] = []
    images: list[Label] = []
    variations: list[int] = []


Listed = TypeVar("Listed", bound=Resource)


class _NoSuchRouteError(ServiceError):
    pass


class WooCommerce(Connector):
    # Some versions compare a time in UTC with the shop's own, so a whole day is asked for again.
    export_format, overlap = FORMAT, timedelta(days=1)

    def __init__(self, address: str) -> None:
        url = shop_address(address)
        self.site = str(url).rstrip("/")
        self.url = f"woocommerce://{self.site.partition('://')[2]}"
        pair = secrets(
            KEY, SECRET, advice="Add a key under WooCommerce, Settings, Advanced, REST API."
        )
        basic = base64.b64encode(":".join(pair).encode()).decode()
        headers = {"Authorization": f"Basic {basic}"}
        self.http = Api(f"WooCommerce at {url.host}", url, headers, [*pair, basic])
        self._subscription_products: set[int] = set()

    def check(self) -> list[str]:
        self._get("products", Product, per_page=1)
        has_orders = self._get("orders", Order, per_page=1)
        return [NO_CONSENT] if has_orders else ["The shop has no orders yet.", NO_CONSENT]

    def products(self) -> Iterator[Row]:
        self.memory["site"] = self.site
        products = {product.id: product for product in self._all("products", Product)}
        self._subscription_products = {p.id for p in products.values() if "subscription" in p.type}
        yield from (_product(one, one) for one in products.values() if not one.variations)
        parents = [product for product in products.values() if product.variations]
        try:
            for variation in self._all("variations", Variation) if parents else ():
                if variation.parent_id in products:
                    yield _product(products[variation.parent_id], variation)
        except _NoSuchRouteError:  # before WooCommerce 10.3
            for parent in parents:
                for variation in self._all(f"products/{parent.id}/variations", Variation):
                    yield _product(parent, variation)

    def orders(self, changes_only: bool) -> Iterator[Row]:
        changed = {}
        if since := self.since("orders", changes_only):
            changed = {"modified_after": f"{since:%Y-%m-%dT%H:%M:%S}", "dates_are_gmt": "true"}
        # "Any" leaves out the trash. That is read first, as an order must not come twice.
        trash = {one.id: one for one in self._all("orders", Order, status="trash", **changed)}
        for order in self._all("orders", Order, status="any", **changed):
            trash.pop(order.id, None)
            yield from self._rows(order)
        for order in trash.values():
            yield from self._rows(order)

    def _rows(self, order: Order) -> Iterator[Row]:
        changed_at = order.date_modified_gmt and f"{order.date_modified_gmt}Z"
        if changed_at:
            self.advance("orders", changed_at)
        shared = {
            "email": order.billing.email,
            "phone": _text(order.billing.phone),
            "shipping_phone": order.shipping and _text(order.shipping.phone),
            "buyer_name": order.billing.last_name,
            "updated_at": changed_at,
        }
        sale = {"order": str(order.number), "shop_id": str(order.id), "date": order.date_created}
        for item in order.line_items:
            renews = item.product_id in self._subscription_products
            line = {"status": order.status, "quantity": item.quantity, "amount": item.total}
            line["subscription"] = renews or order.created_via == "subscription"
            yield shared | sale | _sold(item) | line
        if not order.refunds or FORMAT.kind_of(order.status) == Kind.VOID:
            return
        for refund in self._all(f"orders/{order.id}/refunds", Refund):
            own = {"order": f"refund {refund.id}", "refers_to": sale["order"]}
            for item in refund.line_items:
                if item.quantity:  # else only money went back
                    line = {"date": refund.date_created, "quantity": abs(item.quantity)}
                    yield shared | own | _sold(item) | line

    def _all(self, path: str, kind: type[Listed], **filters: str) -> Iterator[Listed]:
        """Yield a collection in the order of its ids, once each, though it changes meanwhile.

        Each page starts on the last row of the one before. If it starts later, rows have left the
        collection and the rest have moved up, so the page is asked for again from further back.
        """
        offset, last, previous = 0, 0, list[Listed]()
        while True:
            page = self._get(path, kind, orderby="id", order="asc", offset=offset, **filters)
            if offset and (not page or page[0].id > last):
                offset = max(offset - PER_PAGE // 2, 0)
                continue
            if page and page == previous:
                raise ServiceError(f"{self.http.name} repeats a page. Exempt its API from caching.")
            yield from (one for one in page if one.id > last)
            if len(page) < PER_PAGE:
                return
            offset, last, previous = offset + PER_PAGE - 1, max(last, page[-1].id), page

    def _get(self, path: str, kind: type[Listed], **asked: Any) -> list[Listed]:
        asked = {"per_page": PER_PAGE, "_fields": ",".join(kind.__struct_fields__), **asked}
        response = self.http.call("GET", f"wp-json/wc/v3/{path}", params=asked)
        if response.status_code == 404:
            raise _NoSuchRouteError(
                f"{self.http.name} has no wp-json/wc/v3/{path}. Check the address, and that "
                "WordPress's permalinks are not set to Plain."
            )
        if response.is_error:
            said = "" if response.text.lstrip().startswith("<") else self.http.quoted(response.text)
            raise ServiceError(
                f"{self.http.name} refused to list {path} ({response.status_code} {said}). Check "
                f"{KEY} and {SECRET}, and that the key may read."
            )
        page: list[Listed] = self.http.decoded(response, list[kind])  # type: ignore[valid-type]
        if "offset" in asked and (total := response.headers.get("X-WP-Total", "")).isdecimal():
            progress.report(f"Fetching {path}", asked["offset"] + len(page), int(total))
        return page


def _text(value: str | int | None) -> str | None:
    return None if value is None else str(value)


def _sold(item: Item) -> Row:
    return {"product": _text(item.sku), "name": html.unescape(item.name)}


def _product(product: Product, variation: Variation) -> Row:
    """A simple product is its own variation."""
    options = "" if variation is product else ", ".join(a.option for a in variation.attributes)
    pictures = [one.src for one in (variation.image, *product.images) if one and one.src]
    is_listed = product.status == variation.status == "publish"
    is_listed &= product.catalog_visibility != "hidden"
    return {
        "product": _text(variation.sku),
        "name": html.unescape(" - ".join(filter(None, [product.name, options]))),
        "category": html.unescape(product.categories[-1].name) if product.categories else None,
        "brand": html.unescape(product.brands[0].name) if product.brands else None,
        "price": float(variation.price) if variation.price else None,
        "variant_id": str(variation.id),
        "image_url": pictures[0] if pictures else None,
        "url": variation.permalink,
        "available": is_listed and variation.purchasable and variation.stock_status != "outofstock",
    }
