"""Shopify's Admin API. Queries are validated and executed against its published schema."""

import gzip
import json
import os
import random
import re
import secrets
import time
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from urllib.parse import parse_qsl

import graphql as gql
import pytest

from tests.standins.server import StandIn
from tests.standins.shop import ZONE, Order, financial_status

TOOLS = Path(os.environ.get("BUYAGAIN_SHOPIFY_TOOLS", Path(__file__).parents[2] / ".tools/shopify"))
CLIENT = {"client_id": "an-app", "client_secret": "shpss_0123456789abcdef"}
SCOPES = {"read_orders", "read_all_orders", "read_products", "write_customers"}
MAX_COST, SITE = 1000, "https://shop.example"
ROOT_FIELDS = (
    *("currentAppInstallation", "orders", "customers", "productVariants", "events", "nodes"),
    *("refund", "bulkOperationRunQuery", "bulkOperation", "metafieldsSet", "metafieldsDelete"),
)


def required(is_present, what):
    if not is_present:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{what} is absent. .ci/run shows how to get it.")


@cache
def schema():
    file = TOOLS / "admin_2026-10.json.gz"
    required(file.exists(), "Shopify's schema")
    described = json.loads(gzip.decompress(file.read_bytes()))
    return gql.build_client_schema(described.get("data", described), assume_valid=True)


@cache
def checked(query):
    document = gql.parse(query)
    rules = [*gql.specified_rules, gql.NoDeprecatedCustomRule]
    assert gql.validate(schema(), document, rules) == []
    return document


def fields_under(node, kind):
    """Yield each selected field that is not a scalar, with its type."""
    for one in node.selection_set.selections:
        if isinstance(one, gql.InlineFragmentNode):
            yield from fields_under(one, schema().get_type(one.type_condition.name.value))
        elif one.selection_set:
            yield one, kind.fields[one.name.value].type


def cost_of(node, kind, variables):
    """An object costs 1, and a connection 2 and its size times a row: the dearest reading."""
    total = 0
    for field, declared in fields_under(node, kind):
        inner = cost_of(field, gql.get_named_type(declared), variables)
        given = {
            a.name.value: gql.value_from_ast_untyped(a.value, variables)
            for a in field.arguments or ()
        }
        if gql.get_named_type(declared).name.endswith("Connection"):
            assert 0 < given["first"] <= 250
            total += 2 + given["first"] * inner
        elif field.name.value != "pageInfo":
            total += len(given.get("ids", [1])) * (1 + inner)
    return total


def bulk_connections(node, kind, depth=0, in_list=False):
    count = 0
    for field, declared in fields_under(node, kind):
        named = gql.get_named_type(declared)
        is_connection = named.name.endswith("Connection")
        assert not is_connection or (depth < 2 and not in_list)
        is_list = gql.is_list_type(gql.get_nullable_type(declared)) and field.name.value != "edges"
        count += is_connection + bulk_connections(
            field, named, depth + is_connection, in_list or is_list
        )
    return count


def connection(rows, view, info, first=None, after=None):
    start = int(after or 0)
    end = len(rows) if info.context == "bulk" else start + first
    nodes = list(map(view, rows[start:end]))
    page = {"hasNextPage": end < len(rows), "endCursor": str(end)}
    return {"nodes": nodes, "edges": [{"node": node} for node in nodes], "pageInfo": page}


def gid(kind, record):
    return f"gid://shopify/{kind}/{record.id}"


def stamp(at):
    return at and f"{at:%Y-%m-%dT%H:%M:%SZ}"


def money(amount):
    return {"shopMoney": {"amount": f"{amount:.2f}"}}


def since(search, pattern):
    return datetime.fromisoformat(re.fullmatch(rf"{pattern}:>='([\d:TZ-]+)'", search)[1])


class Files(StandIn):
    """Another host, which must see no token."""

    def handle(self, request):
        assert request.query == {"Signature": "a/b"}
        assert not {"x-shopify-access-token", "authorization"} & set(
            map(str.lower, request.headers)
        )
        return 200, self.bodies[request.path]()


class Shopify(StandIn):
    def __init__(self, shop):
        schema()
        super().__init__(shop)
        self.url, self.scopes, self.files = f"shopify://{self.address}", set(SCOPES), Files()
        self.tokens, self.token_calls = {}, 1000  # a token expires after so many calls
        self.restore_rate, self._points, self._counted, self.throttled = 1e6, MAX_COST, 0.0, 0
        self.operations, self.files.bodies, self.bulk_fails = {}, {}, False
        self.metafields, self.writes = {}, 0
        self.environment = {f"SHOPIFY_{name.upper()}": value for name, value in CLIENT.items()}

    def __exit__(self, *_):
        self.files.__exit__()
        super().__exit__()

    def handle(self, request):
        assert request.method == "POST"
        if request.path == "/admin/oauth/access_token":
            if (
                dict(parse_qsl(request.body.decode()))
                != {"grant_type": "client_credentials"} | CLIENT
            ):
                return 400, {"error": "invalid_client", "sent": request.body.decode()}
            self.tokens[token := f"shpat_{secrets.token_hex(16)}"] = self.token_calls
            return 200, {"access_token": token, "scope": ",".join(self.scopes), "expires_in": 86399}
        assert request.path == "/admin/api/2026-10/graphql.json"
        assert request.headers["Content-Type"] == "application/json"
        if not self.tokens.get(token := request.headers["X-Shopify-Access-Token"]):
            return 401, {"errors": "[API] Invalid API key or access token"}
        self.tokens[token] -= 1
        body = json.loads(request.body)
        document, variables = checked(body["query"]), body.get("variables")
        operation = document.definitions[0]
        is_query = operation.operation == gql.OperationType.QUERY
        cost = cost_of(operation, schema().query_type, variables) if is_query else 10
        assert cost <= MAX_COST
        return 200, self._throttled(cost) or self.execute(document, variables)

    def _throttled(self, cost):
        now = time.monotonic()
        self._points = min(MAX_COST, self._points + (now - self._counted) * self.restore_rate)
        self._counted = now
        if cost <= self._points:
            self._points -= cost
            return None
        self.throttled += 1
        bucket = {"currentlyAvailable": self._points, "restoreRate": self.restore_rate}
        return {
            "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
            "extensions": {"cost": {"requestedQueryCost": cost, "throttleStatus": bucket}},
        }

    def execute(self, document, variables=None, context=None):
        root = {name: getattr(self, name) for name in ROOT_FIELDS}
        root["shop"] = {"ianaTimezone": ZONE.key, "primaryDomain": {"url": SITE}}
        result = gql.execute_sync(schema(), document, root, context, variables)
        assert all(error.extensions for error in result.errors or ()), result.errors
        return result.formatted

    def _need(self, scope):
        if not {scope, scope.replace("read_", "write_")} & self.scopes:
            raise gql.GraphQLError(f"Access denied: {scope}", extensions={"code": "ACCESS_DENIED"})

    def currentAppInstallation(self, info):
        return {"accessScopes": [{"handle": scope} for scope in self.scopes]}

    def _visible_orders(self):
        self._need("read_orders")
        oldest = self.shop.now - timedelta(99_999 if "read_all_orders" in self.scopes else 60)
        return [order for order in self.shop.orders if order.at >= oldest]

    def orders(self, info, query=None, sortKey=None, reverse=None, **page):
        first = query and since(query, "updated_at")
        rows = [one for one in self._visible_orders() if not first or one.updated >= first]
        return connection(rows, self._order, info, **page)

    def customers(self, info, query=None, sortKey=None, reverse=None, **page):
        self._need("read_customers")
        first = query and since(query, "updated_at")
        rows = [one for one in self.shop.customers.values() if not first or one.updated >= first]
        return connection(rows, self._customer, info, **page)

    def productVariants(self, info, sortKey=None, reverse=None, **page):
        return connection(list(self.shop.variants.values()), self._variant, info, **page)

    def events(self, info, query, sortKey=None, reverse=None, **page):
        first = since(query, "action:destroy AND created_at")
        rows = [
            {"__typename": "BasicEvent", "action": "destroy", "createdAt": stamp(at)}
            | {"subjectId": gid("Order" if isinstance(one, Order) else "Customer", one)}
            for at, one in self.shop.deleted
            if at >= first
        ]
        return connection(rows, dict, info, **page)

    def nodes(self, info, ids):
        orders = {gid("Order", order): order for order in self._visible_orders()}
        return [self._order(orders[id]) if id in orders else None for id in ids]

    def refund(self, info, id):
        refunds = (refund for order in self._visible_orders() for refund in order.refunds)
        return self._refund(next(one for one in refunds if gid("Refund", one) == id))

    def bulkOperationRunQuery(self, info, query, groupObjects):
        document = checked(query)
        assert len(document.definitions[0].selection_set.selections) == 1
        assert 1 <= bulk_connections(document.definitions[0], schema().query_type) <= 5
        count, body = self.bulk_result(document)
        id = f"gid://shopify/BulkOperation/{len(self.operations)}"
        self.files.bodies[path := f"/{len(self.operations)}.jsonl"] = body
        done = {"status": "COMPLETED", "objectCount": str(count)}
        done["url"] = f"http://{self.files.address}{path}?Signature=a%2Fb" if count else None
        if self.bulk_fails:
            done |= {"status": "FAILED", "errorCode": "TIMEOUT", "url": None}
        self.operations[id] = [{"status": "RUNNING", "objectCount": "0"}, done]
        return {"bulkOperation": {"id": id}, "userErrors": []}

    def bulk_result(self, document):
        """Children are not grouped under their parents, unless that is asked for."""
        (found,) = self.execute(document, context="bulk")["data"].values()
        rows = [edge["node"] for edge in found["edges"]]
        for parent in list(rows):
            for name in [
                name for name, v in parent.items() if isinstance(v, dict) and "edges" in v
            ]:
                rows += [
                    e["node"] | {"__parentId": parent["id"]} for e in parent.pop(name)["edges"]
                ]
        random.Random(0).shuffle(rows)
        body = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
        return len(rows), lambda: body

    def bulkOperation(self, info, id):
        states = self.operations[id]
        return states.pop(0) if len(states) > 1 else states[0]

    def metafieldsSet(self, info, metafields):
        assert 0 < len(metafields) <= 25
        assert all(one["type"] == "json" and len(one["value"]) < 128_000 for one in metafields)
        if not (errors := self._unknown_owners(metafields)):
            self.writes += len(metafields)
            for one in metafields:
                self.metafields[one["ownerId"], one["namespace"], one["key"]] = json.loads(
                    one["value"]
                )
                self._owners[one["ownerId"]].updated = self.shop.now
        return {"userErrors": errors}

    def metafieldsDelete(self, info, metafields):
        if not (errors := self._unknown_owners(metafields)):
            for one in metafields:
                self.metafields.pop((one["ownerId"], one["namespace"], one["key"]), None)
        return {"userErrors": errors}

    def _unknown_owners(self, metafields):
        self._need("write_customers")
        self._owners = {gid("Customer", one): one for one in self.shop.customers.values()}
        error = {"code": "INVALID_VALUE", "message": "Owner does not exist."}
        return [error for one in metafields if one["ownerId"] not in self._owners]

    def shelf_of(self, key):
        return self.metafields.get((gid("Customer", self.shop.customers[key]), "buyagain", "list"))

    def _order(self, order):
        return {
            "__typename": "Order",
            "id": gid("Order", order),
            "name": f"#{order.number}",
            "processedAt": stamp(order.at),
            "updatedAt": stamp(order.updated),
            "cancelledAt": stamp(order.cancelled),
            "displayFinancialStatus": financial_status(order),
            "test": order.test,
            "sourceName": "web",
            "tags": [],
            "email": order.email,
            "phone": order.customer and order.customer.phone,
            "customer": lambda info: order.customer and self._customer(order.customer),
            "refunds": list(map(self._refund, order.refunds)),
            "lineItems": lambda info, reverse, **page: connection(
                order.lines, partial(self._line, bool(order.cancelled)), info, **page
            ),
        }

    def _line(self, is_cancelled, line):
        variant = line.variant
        return {
            "id": gid("LineItem", line),
            "sku": variant.sku,
            "name": variant.name,
            "quantity": line.quantity,
            "currentQuantity": 0 if is_cancelled else line.quantity - line.removed - line.refunded,
            "isGiftCard": variant.gift_card,
            "requiresShipping": not variant.gift_card,
            "variant": lambda info: self._variant(variant),
            "sellingPlan": {"name": "Monthly"} if line.plan else None,
            "originalUnitPriceSet": money(variant.price),
            "discountAllocations": [{"allocatedAmountSet": money(line.discount)}]
            * bool(line.discount),
        }

    def _refund(self, refund):
        lines = [{"quantity": n, "lineItem": self._line(False, line)} for line, n in refund.lines]
        return {
            "id": gid("Refund", refund),
            "createdAt": stamp(refund.at),
            "updatedAt": stamp(refund.at),
            "refundLineItems": lambda info, reverse, **page: connection(lines, dict, info, **page),
        }

    def _customer(self, customer):
        self._need("read_customers")
        state, chosen = customer.state, stamp(customer.chosen)
        email = {
            "emailAddress": customer.email,
            "marketingState": state,
            "marketingUpdatedAt": chosen,
        }
        sms = (
            {"state": "NOT_SUBSCRIBED"} if customer.email else {"state": state, "updatedAt": chosen}
        )
        return {
            "id": gid("Customer", customer),
            "updatedAt": stamp(customer.updated),
            "defaultEmailAddress": customer.email and email,
            "defaultPhoneNumber": customer.phone
            and {"phoneNumber": customer.phone, "smsMarketingConsent": sms},
        }

    def _variant(self, variant):
        self._need("read_products")
        picture = {"image": {"url": f"https://cdn.example/{variant.handle}.jpg"}}
        product = {
            "title": variant.title,
            "handle": variant.handle,
            "status": "ACTIVE" if variant.listed else "ARCHIVED",
            "productType": variant.category,
            "vendor": "Acme",
            "isGiftCard": variant.gift_card,
            "onlineStoreUrl": f"{SITE}/products/{variant.handle}" if variant.listed else None,
            "featuredMedia": {"__typename": "MediaImage", "preview": picture},
        }
        return {
            "id": gid("ProductVariant", variant),
            "sku": variant.sku,
            "title": variant.option or "Default Title",
            "price": f"{variant.price:.2f}",
            "availableForSale": variant.in_stock,
            "product": product,
            "media": lambda info, reverse, **page: connection([], dict, info, **page),
        }
