import base64
import hashlib
import hmac
import itertools
import json
from datetime import timedelta

import pytest

import buyagain
from buyagain.days import to_day
from buyagain.storage.folder import writer_lock
from tests.service.running import SHOPIFY_SECRET


def item(number, sku, name="Milk", quantity=1, **more):
    return {
        "id": number,
        "sku": sku,
        "name": name,
        "quantity": quantity,
        "price": "2.50",
        "total_discount": "0.00",
        "gift_card": False,
        **more,
    }


NUMBERS = itertools.count(1001)


@pytest.fixture
def order(service, newcomer):
    # Late in the evening in New York, which is the next day in UTC.
    created = f"{service.today - timedelta(2)}T22:40:00-04:00"
    return {
        "id": 5_000_000_000_000 + (number := next(NUMBERS)),
        "name": f"#{number}",
        "email": newcomer.title(),
        "created_at": created,
        "updated_at": created,
        "cancelled_at": None,
        "financial_status": "paid",
        "test": False,
        "line_items": [item(1, "P00001", quantity=2), item(2, "P00002")],
        "refunds": [],
    }


def deliver(service, order, topic="orders/create", secret=SHOPIFY_SECRET, change=lambda body: body):
    body = json.dumps(order, indent=1).encode()
    signature = base64.b64encode(hmac.new(secret.encode(), body, hashlib.sha256).digest())
    headers = {"X-Shopify-Hmac-Sha256": signature, "X-Shopify-Topic": topic}
    return service.anonymous.post("/v1/webhooks/shopify", content=change(body), headers=headers)


def held(service, order):
    listed = service.listed(order["email"], k=200)
    return {product: (row["times_bought"], row["days_since"]) for product, row in listed.items()}


def later(service, order, **changes):
    return order | {"updated_at": f"{service.today}T09:00:00-04:00"} | changes


def test_a_signed_order_counts_once_on_the_shops_day(service, order):
    receipts = [deliver(service, order, topic).json() for topic in ("orders/create", "orders/paid")]

    assert receipts == [{"status": "recorded"}, {"status": "duplicate"}]
    assert held(service, order) == {"P00001": (1, 2), "P00002": (1, 2)}


def test_an_order_without_the_right_signature_is_refused(service, order):
    refusals = [
        deliver(service, order, secret="another"),
        deliver(service, order, secret=""),
        deliver(service, order, change=lambda body: body.replace(b"P00002", b"P00003")),
        service.client.post("/v1/webhooks/shopify", json=order),
    ]

    assert [refusal.status_code for refusal in refusals] == [401] * 4
    assert held(service, order) == {}


def test_a_late_retry_does_not_undo_a_cancellation(service, order):
    deliver(service, order)
    cancelled = later(service, order, cancelled_at=f"{service.today}T09:00:00-04:00")
    deliver(service, cancelled, "orders/cancelled")

    assert deliver(service, order).json() == {"status": "duplicate"}
    assert held(service, order) == {}


def test_a_refund_takes_off_its_own_units_once(service, order):
    def refund(number, *lines):
        items = [{"line_item_id": line, "quantity": 1} for line in lines]
        return {
            "id": number,
            "created_at": f"{service.today}T09:00:00-04:00",
            "refund_line_items": items,
        }

    lines = [
        item(1, "P00001", quantity=2, current_quantity=1),
        item(2, "P00002", current_quantity=0),
    ]
    postage_only = refund(8)
    updated = later(service, order, line_items=lines, refunds=[refund(7, 1, 2), postage_only])
    for payload in (order, updated, updated):
        deliver(service, payload, "orders/updated").raise_for_status()

    assert held(service, order).keys() == {"P00001"}


def test_goods_without_a_sku_are_found_by_name_and_gift_cards_are_left_out(service, shop, order):
    named = shop.catalogue().to_pylist()[4]
    lines = [
        item(1, None, named["name"]),
        item(2, "P00002", gift_card=True),
        item(3, "P00003", "Tip"),
    ]

    deliver(service, order | {"line_items": lines})

    assert held(service, order).keys() == {named["product"]}


@pytest.mark.parametrize(
    ("topic", "change"),
    [("orders/create", {"test": True}), ("orders/create", {"email": ""}), ("carts/update", {})],
)
def test_what_is_no_customers_order_is_acknowledged_and_ignored(service, order, topic, change):
    assert deliver(service, order | change, topic).json() == {"status": "ignored"}
    assert held(service, order) == {}


@pytest.mark.parametrize("folded_first", [False, True])
def test_the_same_order_in_a_later_export_counts_once(service, order, tmp_path, folded_first):
    deliver(service, order)
    export, created = (
        tmp_path / "orders.csv",
        order["created_at"].replace("T", " ").replace("-04:00", " -0400"),
    )
    export.write_text(
        "Name,Email,Financial Status,Created at,"
        "Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku\n"
        f"{order['name']},{order['email']},paid,{created},2,Milk,2.50,P00001\n"
        f"{order['name']},{order['email']},,{created},1,Milk,2.50,P00002\n",
        "utf-8",
    )

    model = buyagain.load(service.folder)  # updated in memory, with the service's database
    if folded_first:
        model.update()
    history = model.update(export).history(order["email"])

    assert history.quantities.tolist() == [2, 1]
    assert history.amounts.tolist() == [5, 2.5]


def test_date_discounts_address_and_variant_are_read_as_shopify_means_them(service, order):
    line = item(1, "NEW-1", "New tea", quantity=2, variant_id=77, total_discount="0.00")
    line["discount_allocations"] = [{"amount": "0.75"}, {"amount": "0.25"}]
    imported = service.today - timedelta(9)
    changes = {"email": None, "customer": {"email": order["email"]}, "line_items": [line]}
    deliver(service, order | changes | {"processed_at": f"{imported}T10:00:00-04:00"})

    model = buyagain.load(service.folder).update()

    history, number = model.history(order["email"]), model.catalogue.number("NEW-1")
    assert (history.days.tolist(), history.amounts.tolist()) == ([to_day(imported)], [4.0])
    assert model.catalogue.values("variant_id")[number] == "77"


def test_a_deleted_order_goes(service, order):
    deliver(service, order)

    assert deliver(service, {"id": 1}, "orders/delete").json() == {"status": "ignored"}
    assert deliver(service, {"id": order["id"]}, "orders/delete").json() == {"status": "recorded"}
    assert held(service, order) == {}


def test_the_latest_choice_about_e_mail_holds(service, order):
    def choose(state, hour):
        choice = {"state": state, "consent_updated_at": f"2025-04-01T{hour}:00:00-04:00"}
        body = {
            "customer_id": 1,
            "email_address": order["email"],
            "email_marketing_consent": choice,
        }
        return deliver(service, body, "customers_email_marketing_consent/update").json()["status"]

    def subscribed():
        contacts = buyagain.load(service.folder).lookup.contacts().to_pylist()
        return [one["subscribed"] for one in contacts if one["person"] == order["email"].lower()]

    assert [choose("unsubscribed", 11), choose("subscribed", 10)] == ["recorded", "duplicate"]
    assert subscribed() == [False]
    service.client.post("/v1/consent", json={"customer": order["email"], "consent": True})
    assert subscribed() == [True]


def test_an_erasure_is_acknowledged_while_a_refit_holds_the_folder(service, order):
    deliver(service, order)

    with writer_lock(service.folder):
        answer = deliver(service, {"customer": {"email": order["email"]}}, "customers/redact")
        assert answer.json() == deliver(service, order).json() == {"status": "forgotten"}
        assert held(service, order) == {}
