from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

import buyagain
from buyagain.errors import ServiceError
from buyagain.service.clock import Clock
from buyagain.service.shopify_orders import Order, events_of
from buyagain.state import open_state
from tests.connect.checks import as_dict, consents, held
from tests.live import record
from tests.standins.shop import moment


def pulled(shopify):
    return as_dict([buyagain.read_orders(shopify.url).purchases()])


def test_an_export_supplies_what_is_older_than_60_days(shopify, shop, run):
    shopify.scopes.remove("read_all_orders")
    shop.refund(shop.orders[-1], 1)
    shop.refund(shop.orders[-2])
    shop.cancel(shop.orders[-3])

    fitted = run("fit", shopify.url, "--out", "model", "--model", "frequency", "--no-due")
    assert "only the last 60 days" in fitted.err and "read_all_orders" in fitted.err
    assert len(held()) < len(shop.purchases()) * 0.6

    assert run("update", "model", shop.shopify_export(Path("export.csv"))).code == 0
    assert held() == shop.purchases()
    assert "60 days" not in run("update", "model").err
    assert held() == shop.purchases()

    shop.now += timedelta(70)
    assert "60 days" in run("update", "model").err


def test_older_orders_are_fetched_once_the_scope_is_granted(shopify, shop, fit):
    shopify.scopes.remove("read_all_orders")
    model = fit(shopify.url, due=False)
    shopify.scopes.add("read_all_orders")

    model.update().save("model")

    assert held() == shop.purchases()


def test_a_missing_scope_is_named(shopify):
    shopify.scopes -= {"write_customers"}

    with pytest.raises(ServiceError, match="lacks the scope read_customers"):
        pulled(shopify)


def test_an_expired_token_is_renewed_and_throttling_is_waited_out(shopify, shop):
    shopify.token_calls, shopify.restore_rate = 3, 2000
    del shop.orders[8:]

    assert pulled(shopify) == shop.purchases()
    assert len(shopify.tokens) > 1
    assert shopify.throttled <= 2  # once a costly call at most: the wait was long enough


def test_an_access_token_serves_in_place_of_the_client_s_secret(shopify, shop, monkeypatch):
    monkeypatch.delenv("SHOPIFY_CLIENT_ID")
    monkeypatch.setenv("SHOPIFY_ACCESS_TOKEN", "shpat_fixed")
    with pytest.raises(ServiceError, match="SHOPIFY_ACCESS_TOKEN"):
        pulled(shopify)

    shopify.tokens["shpat_fixed"] = 100
    assert len(buyagain.read_catalogue(shopify.url)) == 4


def test_a_bulk_file_counts_only_when_it_is_whole(shopify, shop):
    shop.variants["coffee"].title = "House\u2028blend"
    shopify.files.faults.extend([(200, '{"id":"gid://shopify/Order/1"}\n'), (200, '{"id":'), 500])
    assert pulled(shopify) == shop.purchases()

    shopify.bulk_fails = True
    with pytest.raises(ServiceError, match="TIMEOUT"):
        pulled(shopify)


def test_long_orders_and_refunds_are_read_whole_and_test_orders_not_at_all(shopify, shop):
    for number in range(20):
        shop.stock(number, f"S{number}", f"Spice {number}")
    shop.orders.clear()
    shop.sell("bob", {"mug": 1}, test=True)
    order = shop.sell("ann", dict.fromkeys(range(20), 2), moment(-3))
    shop.refund(order, 1)
    for line in order.lines[1:]:
        order.refunds[0].lines.append((line, 1))
        line.refunded = 1

    read = buyagain.read_orders(shopify.url)

    assert as_dict([read.purchases()]) == shop.purchases()
    assert (read.report.kept, read.report.returns) == (20, 20)


@pytest.mark.parametrize("webhook_first", [True, False])
def test_an_order_and_refund_that_a_webhook_reported_count_once(shopify, shop, fit, webhook_first):
    model = fit(shopify.url, due=False)
    order = shop.sell("ann", {"coffee": 5, "filters": 1}, moment(-1, 23))
    shop.edit(order, remove=1)
    shop.refund(order, 1)
    items = [
        {"id": line.id, "sku": line.variant.sku, "name": line.variant.name}
        | {"quantity": line.quantity, "current_quantity": left}
        for line, left in zip(order.lines, (3, 1), strict=True)
    ]
    back = [{"line_item_id": order.lines[0].id, "quantity": 1}]
    refund = {"id": order.refunds[0].id, "created_at": "2025-09-01T06:00:00-04:00"}
    payload = {"id": order.id, "name": f"#{order.number}", "email": "Ann@example.com"}
    payload |= {"created_at": "2025-08-31T23:00:00-04:00", "updated_at": refund["created_at"]}
    payload |= {"line_items": items, "refunds": [refund | {"refund_line_items": back}]}
    if not webhook_first:
        model.update().save("model")
    service = SimpleNamespace(recommender=model, clock=Clock(None, None))
    service.lookup = lambda: model.lookup
    with open_state("model") as state:
        record(state, events_of(msgspec.convert(payload, Order), service), model)

    model.update().save("model")

    assert held() == shop.purchases()


def test_consent_is_the_customer_s_current_one_and_not_an_order_s_tick_box(shopify, shop, fit):
    for key in ("c0", "c1"):
        shop.customers[key].state, shop.customers[key].chosen = "NOT_SUBSCRIBED", None
    shop.choose("c2", "UNSUBSCRIBED")
    shop.sell("c3", {"mug": 1}).ticked = False
    shop.join("texter", phone="+447700900123")
    shop.sell("texter", {"mug": 1})

    now = consents(fit(shop.shopify_export(Path("export.csv")), shopify.url, due=False))

    assert [now[f"c{n}@example.com"] for n in range(4)] == ["no", "no", "unsubscribed", "yes"]
    assert now["+447700900123"] == "yes"


def test_every_way_of_leaving_ends_consent(shopify, shop, fit):
    model, people = fit(shopify.url, due=False), shop.customers
    shop.now += timedelta(1)
    for key in ("c0", "c1", "c2", "c3"):
        shop.choose(key, "UNSUBSCRIBED")
    people["c1"].chosen = moment(-2000)  # backdated
    people["c2"].state, people["c2"].chosen = "NOT_SUBSCRIBED", None
    people["c3"].state, people["c3"].email = "SUBSCRIBED", "moved@example.com"
    shop.deleted.append((shop.now, people.pop("c4")))

    now = consents(model.update())
    assert [now[f"c{n}@example.com"] for n in range(6)] == ["unsubscribed"] * 5 + ["yes"]

    shop.now += timedelta(1)
    for key in ("c0", "c1", "c2"):
        shop.choose(key, "SUBSCRIBED")
    now = consents(model.update())
    assert [now[f"c{n}@example.com"] for n in range(5)] == ["yes"] * 3 + ["unsubscribed"] * 2


def test_the_shop_s_older_yes_does_not_undo_a_no_from_elsewhere(shopify, shop, fit):
    Path("left.csv").write_text("email,consent,consent_at\nc0@example.com,no,2025-08-01\n")
    model = fit(shopify.url, due=False).update("left.csv")
    shop.now += timedelta(1)
    shop.sell("c0", {"mug": 1})

    assert consents(model.update())["c0@example.com"] == "unsubscribed"
