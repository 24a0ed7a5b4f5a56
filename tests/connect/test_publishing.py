from datetime import date, timedelta
from pathlib import Path

import pytest

import buyagain
from buyagain import remote
from buyagain.errors import ServiceError, UsageError
from tests.connect.checks import files_with
from tests.standins.shop import TODAY


def publish(model, to, day=0, **asked):
    return buyagain.publish(model, to, at=TODAY + timedelta(day), **asked)


def test_shopify_gets_each_list_once_and_then_only_changes(shopify, shop, database, fit):
    model = fit(shopify.url, database=database, due=False)
    coffee, filters, mug = (shop.variants[key].id for key in ("coffee", "filters", "mug"))
    assert publish(model, "shopify", dry_run=True).written == 60 and not shopify.writes

    assert publish(model, "shopify").written == 60
    assert shopify.shelf_of("c4") == {
        "last_order": "2025-08-27",
        "items": [
            {"handle": "house-blend", "variant": coffee},
            {"handle": "paper-filters", "variant": filters},
        ],
    }
    shopify.requests.clear()
    assert publish(model, "shopify", 1).unchanged == 60 and not shopify.requests

    shop.sell("c1", {"mug": 1})
    for order in [order for order in shop.orders if order.email == "c3@example.com"]:
        shop.refund(order)
    done = publish(model.update().save("model"), "shopify", 1)
    assert (done.written, done.removed, shopify.writes) == (1, 1, 61)
    assert [item["variant"] for item in shopify.shelf_of("c1")["items"]] == [coffee, mug]
    assert shopify.shelf_of("c3") is None
    assert publish(model, "shopify", 1, rewrite=True).written == 59


def test_a_list_never_goes_to_the_next_owner_of_an_account(model, shopify, shop):
    publish(model, "shopify")
    shop.customers["c0"].email, shop.customers["c0"].updated = "other@example.com", shop.now

    publish(model.update().save("model"), "shopify")

    assert shopify.shelf_of("c0") is None


def test_klaviyo_gets_properties_of_those_who_consent(model, klaviyo, shop):
    publish(model, "klaviyo")
    due, stocked = klaviyo.profiles["c28@example.com"], klaviyo.profiles["c1@example.com"]
    assert sorted(due["buyagain_products_due"]) == ["House blend - 1 kg", "Paper filters"]
    assert stocked["buyagain_products_due"] == []
    assert abs((date.fromisoformat(stocked["buyagain_next_order"]) - TODAY).days - 28) <= 7
    assert 0 <= stocked["buyagain_lapse_risk"] < 0.3
    assert publish(model, "klaviyo").written == 0

    shop.choose("c28", "UNSUBSCRIBED")
    publish(model.update().save("model"), "klaviyo")
    assert klaviyo.profiles["c28@example.com"] == {}


def test_one_rejected_customer_does_not_stop_the_rest(model, shopify, klaviyo, shop):
    klaviyo.rejected = {"c7@example.com"}
    del shop.customers["c7"]

    for name in ("shopify", "klaviyo"):
        done = publish(model, name)
        assert (done.written, done.rejected) == (59, 1)
    assert len(shopify.metafields) == len(klaviyo.profiles) == 59


def test_a_destination_that_rejects_everyone_is_an_error(model, klaviyo):
    klaviyo.trouble = lambda request: 400
    with pytest.raises(ServiceError, match="rejects every customer"):
        publish(model, "klaviyo")

    klaviyo.trouble = lambda request: None
    assert publish(model, "klaviyo").written == 60


def test_forget_reaches_what_was_published(model, shopify, klaviyo, run):
    assert run("publish", "model", "--to", "shopify", "--to", "klaviyo", "--at", TODAY).code == 0
    del klaviyo.profiles["c2@example.com"]  # the shop has deleted this one already

    assert run("forget", "model", "--customer", "C1@example.com").code == 0
    model.forget("c2@example.com")

    assert shopify.shelf_of("c1") is shopify.shelf_of("c2") is None
    assert len(shopify.metafields) == 58
    assert klaviyo.profiles["c1@example.com"] == {} and "c2@example.com" not in klaviyo.profiles
    assert not files_with("c1@example.com") and not files_with("c2@example.com")


def test_forget_without_the_secrets_leaves_the_rest_for_later(model, klaviyo, run, monkeypatch):
    monkeypatch.setattr(remote, "ATTEMPTS", 1)
    klaviyo.faults.append("lose")  # so it is not even known to have arrived
    with pytest.raises(ServiceError):
        publish(model, "klaviyo")
    with monkeypatch.context() as bare:
        bare.delenv("KLAVIYO_API_KEY")
        result = run("forget", "model", "--customer", "c1@example.com")

    assert result.code == 2 and "Forgot 1" in result.err and "KLAVIYO_API_KEY" in result.err
    assert klaviyo.profiles["c1@example.com"]
    publish(buyagain.load("model").update().save("model"), "klaviyo")
    assert klaviyo.profiles["c1@example.com"] == {}
    assert not files_with("c1@example.com")


def test_a_model_from_an_export_is_told_how_to_connect(shop, fit):
    model = fit(shop.shopify_export(Path("export.csv")), due=False)

    with pytest.raises(UsageError, match="buyagain update MODEL shopify://SHOP"):
        publish(model, "shopify")
