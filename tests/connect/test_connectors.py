"""What holds for every connector."""

import base64
from datetime import timedelta
from pathlib import Path

import pytest

import buyagain
from buyagain import remote
from buyagain.errors import ServiceError, UsageError
from buyagain.ingest.connectors import connect, connector, shopify_api
from tests.connect.checks import as_dict, files_with, held
from tests.standins.shop import TODAY, Shop, moment, simulated_shop
from tests.standins.shopify import Shopify
from tests.standins.woocommerce import WooCommerce


def export_of(platform, name="export.csv"):
    return getattr(platform.shop, f"{type(platform).__name__.lower()}_export")(Path(name))


@pytest.mark.parametrize("kind", [Shopify, WooCommerce])
def test_a_simulated_shop_gives_the_purchases_of_its_export(kind, start, monkeypatch):
    monkeypatch.setattr(shopify_api, "OBJECTS_IN_MEMORY", 300)
    monkeypatch.setattr(connector, "ROWS_PER_TABLE", 250)
    platform = start(kind, simulated_shop(customers=25))
    export = export_of(platform)

    pulled = buyagain.read_orders(platform.url).purchases()

    assert len(platform.shop.orders) > 100
    assert as_dict([pulled]) == platform.shop.purchases()
    assert pulled == buyagain.read_orders(export).purchases()
    assert pulled == buyagain.read_orders(export, platform.url).purchases()


def test_an_update_brings_edits_refunds_cancellations_and_deletions(platform, shop, fit, run):
    fit(platform.url, due=False)
    stale, orders = export_of(platform), [o for o in shop.orders if len(o.lines) > 1]
    shop.now += timedelta(1)
    shop.sell("c3", {"mug": 1})
    shop.sell("newcomer", {"small": 3})
    shop.edit(orders[0], remove=1, add={"mug": 2})
    shop.edit(orders[1], remove=2)
    shop.refund(orders[2], 1)
    shop.refund(orders[3])
    shop.cancel(orders[4])
    shop.delete(orders[5])
    orders[6].email, orders[6].updated = "corrected@example.com", shop.now

    assert run("update", "model").code == 0
    assert held() == shop.purchases()

    shop.now += timedelta(1)
    shop.refund(orders[2], 1)
    for orders in (None, stale, export_of(platform, "fresh.csv"), None):
        buyagain.load("model").update(orders).save("model")
        assert held() == shop.purchases()


def test_until_leaves_out_later_refunds_and_orders_but_not_for_good(platform, shop, fit):
    order = shop.sell("ann", {"coffee": 5}, moment(-9))
    shop.refund(order, 2)
    shop.now += timedelta(3)
    shop.sell("bob", {"mug": 1})
    bought = "ann@example.com", "COF-1", TODAY - timedelta(9)

    fit(platform.url, due=False, until=TODAY)
    assert held()[bought] == 5
    buyagain.load("model").update().save("model")
    assert held() == shop.purchases() and held()[bought] == 3


def test_amounts_are_after_discounts_and_subscriptions_are_marked(platform, shop):
    line = shop.sell("ann", {"coffee": 3}).lines[0]
    line.discount, line.plan = 7.5, True
    lines = buyagain.read_orders(platform.url).lines.shard(0, 1).to_pylist()

    marked = [(one["customer"], one["amount"]) for one in lines if one["subscription"]]
    assert marked == [("ann@example.com", 3 * 24 - 7.5)]


def test_products_come_with_links_pictures_and_stock(platform, shop, fit):
    shop.sell("ann", {"mug": 1, "small": 1})
    model = fit(platform.url, due=False)
    products = {row["product"]: row for row in model.catalogue.table.to_pylist()}

    assert products.keys() == {"COF-1", "COF-2", "Paper filters", "00417"}
    coffee, id = products["COF-1"], str(shop.variants["coffee"].id)
    assert (coffee["name"], coffee["category"]) == ("House blend - 1 kg", "Beans")
    assert (coffee["variant_id"], coffee["price"]) == (id, 24)
    assert coffee["image_url"] == "https://cdn.example/house-blend.jpg"
    assert coffee["url"].startswith("https://shop.example/product") and id in coffee["url"]
    assert products["00417"]["name"] == "Mug & saucer"
    assert model.catalogue.available.all()
    assert len(buyagain.read_catalogue(platform.url)) == 4

    shop.variants["small"].in_stock, shop.variants["filters"].listed = False, False
    mug = shop.variants.pop("mug")
    assert model.update().catalogue.ids.filter(model.catalogue.available).to_pylist() == ["COF-1"]
    shop.variants["mug"] = mug
    assert model.update().catalogue.available.sum() == 2


def test_what_is_guessed_or_set_for_files_does_not_touch_a_shop(platform, shop):
    skus = "tea", "TEA", "tea x2, mug x1", "4.71018E+12"
    shop.orders.clear()
    for sku in skus:
        shop.stock(sku, sku, f"Item {len(shop.variants)}")
        shop.sell("ann", {sku: 1})
    options = {"format": "plain", "customer_column": "Kunde", "date_format": "%d.%m.%y"}

    read = buyagain.read_orders(platform.url, item_separator=",", **options)

    assert read.purchases()["product"].to_pylist() == sorted(skus[:3])


def test_a_quiet_night_makes_a_handful_of_calls(platform, shop, fit):
    model = fit(platform.url, due=False)
    shop.now += timedelta(1)
    platform.requests.clear()

    model.update()

    assert len(platform.requests) <= 6


def test_a_pull_that_fails_at_any_call_changes_and_skips_nothing(platform, shop, fit, monkeypatch):
    monkeypatch.setattr(remote, "ATTEMPTS", 1)
    model = fit(platform.url, due=False)
    before = held()
    shop.now += timedelta(1)
    for order in shop.orders[:10]:
        shop.refund(order, 1)

    for failing in range(100):
        platform.faults.extend([None] * failing + [500])
        try:
            model.update().save("model")
            break
        except ServiceError:
            assert held() == before

    assert failing > 6
    assert held() == shop.purchases() != before


def test_throttling_errors_and_time_outs_are_retried(platform, shop, monkeypatch):
    monkeypatch.setenv("BUYAGAIN_TIMEOUT", "0.7")
    del shop.orders[20:]
    platform.faults.extend([429, 500, None, "hang up", 503, None, "stall", None, "lose"])

    assert as_dict([buyagain.read_orders(platform.url).purchases()]) == shop.purchases()


def test_an_order_that_becomes_visible_late_is_not_missed(platform, shop, fit):
    shop.sell("ann", {"mug": 1})
    model = fit(platform.url, due=False)
    shop.sell("bob", {"mug": 1}, shop.now - timedelta(minutes=10))
    shop.now += timedelta(1)

    model.update().save("model")

    assert held() == shop.purchases()


def test_a_change_dated_in_the_future_does_not_move_the_cursor_there(platform, shop, fit):
    shop.orders[0].updated = moment(400)
    model = fit(platform.url, due=False)
    shop.now += timedelta(1)
    shop.sell("ann", {"mug": 1})

    model.update().save("model")

    assert held() == shop.purchases()


def test_a_refit_keeps_the_source(platform, shop, fit, run):
    fit(platform.url, due=False)
    assert run("fit", "--out", "model", "--model", "frequency", "--no-due").code == 0
    shop.sell("ann", {"mug": 1})

    assert run("update", "model").code == 0
    assert held() == shop.purchases()


def test_someone_forgotten_does_not_come_back_with_a_pull(platform, shop, fit):
    fit(platform.url, due=False).forget("c1@example.com")
    shop.sell("c1", {"mug": 1})

    buyagain.load("model").update().save("model")
    fit(platform.url, due=False)

    assert not files_with("c1@example.com")


def test_no_secret_reaches_the_folder_or_a_message(platform, fit, run, monkeypatch):
    (_, key), (variable, secret) = platform.environment.items()
    fit(platform.url, due=False)
    assert not files_with(secret) and not files_with("shpat_")

    monkeypatch.setenv(variable, "a-wrong-secret")  # which the stand-ins quote back
    refused = run("update", "model")
    assert refused.code == 2 and variable in refused.err and "***" in refused.err
    basic = base64.b64encode(f"{key}:a-wrong-secret".encode()).decode()
    assert "a-wrong-secret" not in refused.err and basic not in refused.err

    monkeypatch.setenv(variable, "hunter\n2")
    assert "hunter" not in run("update", "model").err
    monkeypatch.delenv(variable)
    assert f"{variable} is not set" in run("update", "model").err


def test_a_redirect_is_not_followed(platform, webhook):
    platform.faults.append((307, "", {"Location": f"http://{webhook.address}/elsewhere?key=1"}))

    with pytest.raises(ServiceError, match=rf"redirects to http://{webhook.address}/elsewhere,"):
        buyagain.read_orders(platform.url)
    assert not webhook.requests


def test_a_page_that_is_not_json_is_refused(platform):
    platform.faults.append((200, "<html>Checking your browser</html>"))

    with pytest.raises(ServiceError, match="cannot be understood"):
        buyagain.read_orders(platform.url)


@pytest.mark.parametrize("kind", [Shopify, WooCommerce])
def test_an_empty_shop_is_said_to_be_empty(kind, start, run):
    url = start(kind, Shop()).url

    for command in (["inspect", url], ["fit", url, "--out", "model"]):
        result = run(*command)
        assert result.code == 2 and "has no orders yet" in result.err
    assert not Path("model").exists()


def test_addresses_are_checked_before_any_call(shopify, woocommerce):
    for url, base in {
        "shopify://Tea-Shop": "https://tea-shop.myshopify.com",
        "shopify://tea-shop.myshopify.com/": "https://tea-shop.myshopify.com",
        "woocommerce://tea.example/shop/": "https://tea.example/shop/",
    }.items():
        assert connect(url).http.client.base_url == base
    assert connect("shopify://Tea-Shop.myshopify.com").url == "shopify://tea-shop"
    for url in (
        "shopify://tea.example",
        "shopify://",
        "woocommerce://key:hunter2@tea.example",
        "woocommerce://tea.example?consumer_secret=hunter2",
        "woocommerce://https://tea.example",
    ):
        with pytest.raises(UsageError) as refusal:
            connect(url)
        assert "hunter2" not in str(refusal.value)
