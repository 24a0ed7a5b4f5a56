"""A Shopify shop: orders with their edits and refunds, variants, and customers' consent."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from buyagain.days import zone_named
from buyagain.errors import ServiceError
from buyagain.ingest.connectors import shopify_queries as queries
from buyagain.ingest.connectors.connector import Connector, Row
from buyagain.ingest.connectors.shopify_api import AdminApi, Node
from buyagain.ingest.connectors.shopify_order import (
    Contact,
    Discount,
    Item,
    Order,
    Refund,
    RefundedItem,
)
from buyagain.ingest.customers.identity import customer_id, email_id
from buyagain.ingest.formats.format import PHONES
from buyagain.ingest.formats.shopify import FORMAT
from buyagain.ledger.records import Kind
from buyagain.progress import log
from buyagain.remote import TemporaryError

SCOPES = ("read_orders", "read_products", "read_customers")
ONLY_60_DAYS = (
    "Shopify gives this app only the last 60 days of orders, too few to learn long cycles from. "
    "Add the scope read_all_orders, or export all orders as CSV and take them in once with: "
    "buyagain update MODEL orders_export.csv"
)


class Shopify(Connector):
    export_format, overlap = FORMAT, timedelta(hours=1)

    def __init__(self, address: str) -> None:
        self.api = AdminApi(address)
        self.url, self.http = self.api.url, self.api.http
        self._deleted_customers: list[int] = []

    def check(self) -> list[str]:
        self.api.require(*SCOPES)
        # This also shows whether the app may read customers' addresses.
        newest = self.api.query(queries.ORDERS._replace(first=1).page_query(""))["orders"]["nodes"]
        notes = [] if self.api.has_scope("read_all_orders") else [ONLY_60_DAYS]
        return notes if newest else ["The shop has no orders yet.", *notes]

    def products(self) -> Iterator[Row]:
        self.api.require("read_products")
        site = self.memory["site"] = self.api.about["shop"]["primaryDomain"]["url"].rstrip("/")
        rows = [
            _variant(variant, media, site)
            for variant, media in self._listed(queries.VARIANTS, "")
            if not variant["product"]["isGiftCard"]
        ]
        # A shop with a storefront of its own publishes nothing to the online store.
        has_online_store = any(row["published"] for row in rows)
        for row in rows:
            yield row | {"available": row["available"] and row["published"] == has_online_store}

    def orders(self, changes_only: bool) -> Iterator[Row]:
        self.api.require(*SCOPES)
        has_all = self.api.has_scope("read_all_orders")
        sees_more = has_all and not self.memory.get("has_all")
        since = self.since("orders", changes_only and not sees_more)
        if not has_all and (since is None or self.http.began - since > timedelta(60)):
            log.warning(ONLY_60_DAYS)
        self.memory["has_all"], refunded = has_all, []
        for order, items in self._changed(queries.ORDERS, since):
            if order["test"]:
                continue
            has_returns = order["refunds"] and any(
                i["currentQuantity"] < i["quantity"] for i in items
            )
            if has_returns and _order(order, [], []).kind != Kind.VOID:
                refunded.append((order, items))
            else:
                yield from self._rows(order, items, [])
            if len(refunded) == queries.ORDERS_PER_REFUND_QUERY:
                yield from self._rows_with_refunds(refunded)
                refunded = []
        yield from self._rows_with_refunds(refunded)

    def contacts(self, changes_only: bool) -> Iterator[Row]:
        for customer, _ in self._changed(queries.CUSTOMERS, self.since("customers", changes_only)):
            yield _contact(customer)
        yield from ({"shop_id": id} for id in self._deleted_customers)

    def deleted_orders(self) -> list[int]:
        if (since := self.since("deletions")) is None:
            if "orders" in self.memory:
                self.memory["deletions"] = self.memory["orders"]
            return []
        search = f"action:destroy AND created_at:>='{_written(since)}'"
        try:
            events = list(self.api.pages(queries.DELETIONS, search=search))
        except TemporaryError:
            raise
        except ServiceError as error:  # the cursor stays, and new orders need not wait for it
            log.warning("Deleted orders still count, as they cannot be listed. %s", error)
            return []
        for event in events:
            self.advance("deletions", event["createdAt"])
        gone = [one.get("subjectId", "") for one in events if one["action"] == "destroy"]
        self._deleted_customers = [_number(id) for id in gone if "/Customer/" in id]
        return [_number(id) for id in gone if "/Order/" in id]

    def _changed(
        self, listing: queries.Listing, since: datetime | None
    ) -> Iterator[tuple[Node, list[Node]]]:
        search = f"updated_at:>='{_written(since)}'" if since else ""
        for node, children in self._listed(listing, search):
            self.advance(listing.name, node["updatedAt"])
            yield node, children

    def _listed(self, listing: queries.Listing, search: str) -> Iterable[tuple[Node, list[Node]]]:
        """Return one page if that is all, and else a bulk query's result. Nothing is paged, so
        nothing that changes meanwhile can slip between two pages."""
        page = self.api.query(listing.page_query(search))[listing.name]
        # One picture of a variant is enough, but an order needs all its lines.
        inner = [node[listing.child] for node in page["nodes"] if listing is queries.ORDERS]
        if any(connection["pageInfo"]["hasNextPage"] for connection in (page, *inner)):
            return self.api.bulk(listing.bulk_query(search), listing.label)
        return [(n, n[listing.child]["nodes"] if listing.child else []) for n in page["nodes"]]

    def _rows_with_refunds(self, orders: list[tuple[Node, list[Node]]]) -> Iterator[Row]:
        ids = [order["id"] for order, _ in orders]
        found = self.api.query(queries.REFUNDS, ids=ids)["nodes"] if ids else []
        for (order, items), current in zip(orders, found, strict=True):
            refunds = current["refunds"] if current else []  # it may just have been deleted
            for refund in refunds:
                lines = refund["refundLineItems"]
                if lines["pageInfo"]["hasNextPage"]:
                    lines["nodes"] = list(self.api.pages(queries.LONG_REFUND, id=refund["id"]))
            yield from self._rows(order, items, refunds)

    def _rows(self, node: Node, items: list[Node], refunds: list[Node]) -> Iterator[Row]:
        order = _order(node, items, refunds)
        buyer = dict(zip(PHONES, order.phones, strict=True), email=order.buyer_email)
        buyer["buyer_name"] = _at(node, "billingAddress", "name")
        sale = buyer | {
            "order": order.name,
            "shop_id": str(order.id),
            "date": self._local(order.created_at),
            "updated_at": node["updatedAt"],
            "status": order.financial_status,
            "cancelled_at": order.cancelled_at and self._local(order.cancelled_at),
        }
        renewed, goods = order.is_renewal, {}
        for item, units, amount in order.sales():
            goods[item.id] = product = _product(item)
            line = {"quantity": units, "amount": amount, "price": item.price}
            yield sale | product | line | {"subscription": renewed or bool(item.selling_plan)}
        for refund, source in zip(order.refunds, refunds, strict=True):
            own = buyer | {"order": str(refund.id), "refers_to": order.name}
            own |= {"date": self._local(refund.created_at), "updated_at": source["updatedAt"]}
            for back in refund.refund_line_items:
                if back.quantity and back.line_item_id in goods:
                    yield own | goods[back.line_item_id] | {"quantity": back.quantity}

    def _local(self, moment: str) -> str:
        zone = zone_named(self.api.about["shop"]["ianaTimezone"])
        return datetime.fromisoformat(moment).astimezone(zone).isoformat()


def _order(node: Node, items: list[Node], refunds: list[Node]) -> Order:
    email = _at(node, "customer", "defaultEmailAddress", "emailAddress")
    return Order(
        node["name"],
        node["processedAt"],
        list(map(_item, items)),
        _number(node["id"]),
        customer=Contact(email, _at(node, "customer", "defaultPhoneNumber", "phoneNumber")),
        cancelled_at=node["cancelledAt"],
        financial_status=node["displayFinancialStatus"],
        email=node["email"],
        phone=node["phone"],
        billing_address=Contact(phone=_at(node, "billingAddress", "phone")),
        shipping_address=Contact(phone=_at(node, "shippingAddress", "phone")),
        source_name=node["sourceName"],
        tags=",".join(node["tags"]),
        refunds=list(map(_refund, refunds)),
    )


def _item(node: Node) -> Item:
    discounts = [Discount(_money(one["allocatedAmountSet"])) for one in node["discountAllocations"]]
    return Item(
        node["quantity"],
        _number(node["id"]),
        node["sku"],
        node["name"],
        price=_money(node["originalUnitPriceSet"]),
        current_quantity=node["currentQuantity"],
        gift_card=node["isGiftCard"],
        discount_allocations=discounts,
        variant_id=node["variant"] and _number(node["variant"]["id"]),
        vendor=node["vendor"],
        requires_shipping=node["requiresShipping"],
        selling_plan=node["sellingPlan"],
    )


def _refund(node: Node) -> Refund:
    lines = node["refundLineItems"]["nodes"]
    back = [RefundedItem(_number(one["lineItem"]["id"]), one["quantity"]) for one in lines]
    return Refund(_number(node["id"]), node["createdAt"] or node["updatedAt"], back)


def _product(item: Item) -> Row:
    named = {"product": item.sku, "name": item.name, "vendor": item.vendor}
    return named | {
        "variant_id": item.variant_id and str(item.variant_id),
        "ships": item.requires_shipping,
    }


def _variant(variant: Node, media: list[Node], site: str) -> Row:
    product, number = variant["product"], _number(variant["id"])
    option = "" if variant["title"] == "Default Title" else f" - {variant['title']}"
    pictures = (_at(one, "preview", "image", "url") for one in (*media, product["featuredMedia"]))
    page = product["onlineStoreUrl"] or f"{site}/products/{product['handle']}"
    return {
        "product": variant["sku"],
        "name": product["title"] + option,
        "category": product["productType"] or _at(product, "category", "name"),
        "brand": product["vendor"],
        "price": float(variant["price"]),
        "variant_id": str(number),
        "image_url": next(filter(None, pictures), None),
        "url": page + (option and f"?variant={number}"),
        "available": product["status"] == "ACTIVE" and variant["availableForSale"],
        "published": bool(product["onlineStoreUrl"] or product["publishedAt"]),
    }


def _contact(customer: Node) -> Row:
    """Someone with an address is asked about e-mail, and someone with only a phone about SMS."""
    email, phone = customer["defaultEmailAddress"] or {}, customer["defaultPhoneNumber"] or {}
    state, chosen_at = email.get("marketingState"), email.get("marketingUpdatedAt")
    if not (address := email_id(email.get("emailAddress"))):
        state, chosen_at = (
            _at(phone, "smsMarketingConsent", key) for key in ("state", "updatedAt")
        )
    subscribed = None if state == "NOT_SUBSCRIBED" and not chosen_at else state == "SUBSCRIBED"
    # Apps may backdate a choice, but a no that stands now must beat the yes that we hold.
    at = chosen_at if subscribed else customer["updatedAt"]
    return {
        "person": customer_id(address, phone.get("phoneNumber")),
        "email": address,
        "subscribed": subscribed,
        "at": datetime.fromisoformat(at) if at and subscribed is not None else None,
        "shop_id": _number(customer["id"]),
    }


def _at(node: Node | None, *keys: str) -> Any:
    for key in keys:
        node = node[key] if node else None
    return node


def _number(id: str) -> int:
    """Return the number in an id like gid://shopify/Order/17, which exports and webhooks use."""
    return int(id.rpartition("/")[2])


def _money(bag: Node) -> float:
    return float(bag["shopMoney"]["amount"])


def _written(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
