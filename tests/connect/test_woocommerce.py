from datetime import timedelta

import pytest

import buyagain
from buyagain.errors import ServiceError
from tests.connect.checks import held


def test_orders_that_change_or_go_while_paging_hide_no_others(woocommerce, shop, fit):
    def meddle(request):
        if request.query.get("status") == "any" and request.query["offset"] == "99":
            shop.now += timedelta(seconds=5)
            for order in shop.orders[:3]:
                shop.delete(order)
                shop.sell("ann", {"mug": 1})
            shop.edit(shop.orders[0], add={"small": 1})

    woocommerce.trouble = meddle
    model = fit(woocommerce.url, due=False)
    assert shop.deleted
    assert {key for key in shop.purchases() if key[1] != "COF-2"} <= held().keys()

    woocommerce.trouble = lambda request: None
    model.update().save("model")
    assert held() == shop.purchases()


def test_an_order_comes_back_from_the_trash(woocommerce, shop, fit):
    shop.delete(order := shop.orders[-1])
    model = fit(woocommerce.url, due=False)
    shop.now += timedelta(hours=1)
    shop.deleted.clear()
    shop.orders.append(order)
    shop.edit(order)

    model.update().save("model")

    assert held() == shop.purchases()


def test_an_older_version_lists_variations_by_product(woocommerce):
    listed = buyagain.read_catalogue(woocommerce.url)
    woocommerce.lists_variations = False

    assert buyagain.read_catalogue(woocommerce.url) == listed


def test_a_cache_that_repeats_a_page_is_an_error(woocommerce):
    def ignore_the_offset(request):
        request.query["offset"] = "0"

    woocommerce.trouble = ignore_the_offset
    with pytest.raises(ServiceError, match="repeats a page"):
        buyagain.read_orders(woocommerce.url)
