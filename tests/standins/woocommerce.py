"""WooCommerce's REST API v3, with the parameters and fields of its controllers."""

import base64
import html
import re
from datetime import UTC, datetime

from tests.standins.server import StandIn
from tests.standins.shop import ZONE, woocommerce_status

KEY, SECRET = "ck_0123456789abcdef", "cs_fedcba9876543210"
PARAMETERS = {"per_page", "page", "offset", "orderby", "order", "_fields"}
ORDER_FILTERS = {"status", "modified_after", "dates_are_gmt"}


def local(at):
    return f"{at.astimezone(ZONE):%Y-%m-%dT%H:%M:%S}"


class WooCommerce(StandIn):
    def __init__(self, shop):
        super().__init__(shop)
        self.url, self.lists_variations = f"woocommerce://{self.address}/store", True
        self.environment = {"WOOCOMMERCE_CONSUMER_KEY": KEY, "WOOCOMMERCE_CONSUMER_SECRET": SECRET}

    def handle(self, request):
        assert request.method == "GET"
        basic = base64.b64encode(f"{KEY}:{SECRET}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {basic}":
            return 401, {
                "code": "woocommerce_rest_cannot_view",
                "sent": request.headers["Authorization"],
            }
        path, asked = request.path.removeprefix("/store/wp-json/wc/v3/"), request.query
        assert asked.keys() <= PARAMETERS | (ORDER_FILTERS if path == "orders" else set())
        if (found := self.collection(path, asked)) is None:
            return 404, {"code": "rest_no_route"}
        rows, view = found
        size = int(asked.get("per_page", 10))
        assert 0 < size <= 100
        if "orderby" in asked:
            assert (asked["orderby"], asked["order"]) == ("id", "asc")
        start = int(asked.get("offset", 0)) or (int(asked.get("page", 1)) - 1) * size
        fields = asked["_fields"].split(",")
        page = [
            {k: v for k, v in view(r).items() if k in fields} for r in rows[start : start + size]
        ]
        return 200, page, {"X-WP-Total": len(rows), "X-WP-TotalPages": -(-len(rows) // size)}

    def collection(self, path, asked):
        """Return the records in the order of their ids, and what shows one."""
        variants, products = self.shop.variants.values(), {}
        for variant in variants:
            products.setdefault(variant.title, []).append(variant)
        # A variable product's id is a million below that of its first variation.
        self._parents = {v: own[0].id - 10**6 for own in products.values() for v in own if v.option}
        if path == "orders":
            return self._orders(asked)
        if path == "products":
            rows = sorted(map(self._product, products.values()), key=lambda row: row["id"])
            return rows, dict
        if path == "variations" and self.lists_variations:
            return list(self._parents), self._variation
        if match := re.fullmatch(r"products/(\d+)/variations", path):
            return [v for v, id in self._parents.items() if id == int(match[1])], self._variation
        if match := re.fullmatch(r"orders/(\d+)/refunds", path):
            return next(o.refunds for o in self.shop.orders if o.id == int(match[1])), self._refund
        return None

    def _orders(self, asked):
        status = asked.get("status", "any")
        orders = {"any": self.shop.orders, "trash": [one for _, one in self.shop.deleted]}[status]
        if "modified_after" in asked:
            zone = UTC if asked.get("dates_are_gmt") == "true" else ZONE
            after = datetime.strptime(asked["modified_after"], "%Y-%m-%dT%H:%M:%S")
            orders = [one for one in orders if one.updated > after.replace(tzinfo=zone)]
        trashed = {"status": "trash"} if status == "trash" else {}
        return sorted(orders, key=lambda one: one.id), lambda one: self.order(one) | trashed

    def order(self, order):
        phone = order.customer and order.customer.phone
        lines = [(line, line.quantity - line.removed) for line in order.lines]
        return {
            "id": order.id,
            "number": str(order.number),
            "status": woocommerce_status(order),
            "created_via": "subscription" if any(line.plan for line in order.lines) else "checkout",
            "date_created": local(order.at),
            "date_modified_gmt": f"{order.updated:%Y-%m-%dT%H:%M:%S}",
            "billing": {"email": order.email or "", "phone": phone or "", "last_name": ""},
            "shipping": {"phone": ""},
            "line_items": [self._item(line, units) for line, units in lines if units],
            "refunds": [{"id": refund.id, "total": "-1.00"} for refund in order.refunds],
        }

    def _item(self, line, units):
        variant = line.variant
        return {
            "name": html.escape(variant.name),
            "sku": variant.sku or "",
            "product_id": self._parents.get(variant, variant.id),
            "variation_id": variant.id if variant.option else 0,
            "quantity": units,
            "total": f"{variant.price * units - line.discount:.2f}",
        }

    def _refund(self, refund):
        items = [self._item(line, -units) for line, units in refund.lines]
        return {"id": refund.id, "date_created": local(refund.at), "line_items": items}

    def _variation(self, variant):
        page = f"https://shop.example/product/{variant.handle}/"
        return {
            "id": variant.id,
            "parent_id": self._parents.get(variant, 0),
            "sku": variant.sku or "",
            "status": "publish" if variant.listed else "draft",
            "price": f"{variant.price:.2f}",
            "permalink": page + f"?attribute_size={variant.id}" * bool(variant.option),
            "purchasable": variant.listed,
            "stock_status": "instock" if variant.in_stock else "outofstock",
            "image": None,
            "attributes": [{"name": "Size", "option": variant.option}] * bool(variant.option),
        }

    def _product(self, variants):
        first = variants[0]
        row = self._variation(first) | {
            "name": html.escape(first.title),
            "type": "simple",
            "categories": [{"id": 1, "name": first.category}] * bool(first.category),
            "images": [{"id": 2, "src": f"https://cdn.example/{first.handle}.jpg"}],
            "attributes": [{"name": "Size", "options": []}],
            "variations": [],
        }
        if first.option:
            row |= {"id": row["parent_id"], "parent_id": 0, "type": "variable", "sku": ""}
            row["variations"] = [variant.id for variant in variants]
        return row
