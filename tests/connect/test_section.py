"""The theme's section: rendered by Shopify's Liquid from what `publish` wrote, and linted."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import buyagain
from buyagain.destinations.shopify import SECTION
from tests.browser import HOSTILE, PHONE, overflows, violations
from tests.standins.shop import TODAY, ZONE, financial_status, moment
from tests.standins.shopify import TOOLS, required

# The linter is handed the reference in its own package, which it would otherwise download.
LINT = """
const { check } = require('@shopify/theme-check-common');
const { getThemeAndConfig, NodeFileSystem } = require('@shopify/theme-check-node');
const data = (name) => require(`@shopify/theme-check-docs-updater/data/${name}.json`);
const docs = (name) => async () => data(name);
const schemas = async () => data('manifest_theme').schemas.map(({ uri, fileMatch }) => ({
  uri: `file:///schemas/${uri}`,
  fileMatch,
  schema: JSON.stringify(data(uri.split('/').pop().replace('.json', ''))),
}));
getThemeAndConfig(process.argv[1]).then(({ theme, config }) => check(theme, config, {
  fs: NodeFileSystem,
  jsonValidationSet: { schemas },
  themeDocset: {
    filters: docs('filters'), objects: docs('objects'), liquidDrops: docs('objects'),
    tags: docs('tags'), systemTranslations: docs('shopify_system_translations'),
  },
})).then((found) => console.log(JSON.stringify(found)));
"""


def rendered(shopify, key, **settings):
    """Return the section as the theme would give it to a customer, or to nobody signed in."""
    required(shutil.which("ruby"), "Ruby, with ruby-liquid,")
    shop, products = shopify.shop, {}
    for one in (variant for variant in shop.variants.values() if variant.listed):
        product = {"title": one.title, "has_only_default_variant": not one.option, "variants": []}
        product["featured_image"] = f"/{one.handle}.svg" if one.category else None
        variant = {"id": one.id, "title": one.option, "price": round(one.price * 100)}
        variant |= {"available": one.in_stock, "url": f"/products/{one.handle}?variant={one.id}"}
        products.setdefault(one.handle, product)["variants"].append(variant)
    orders = [
        {
            "created_at": f"{order.at.astimezone(ZONE):%Y-%m-%d %H:%M:%S %z}",
            "cancelled": bool(order.cancelled),
            "financial_status": financial_status(order).lower(),
            "line_items": [{"variant_id": line.variant.id} for line in order.lines],
        }
        for order in reversed(shop.orders)
        if order.customer is shop.customers.get(key)
    ]
    declared = json.loads(re.search(r"schema %}(.*){% endschema", SECTION.read_text(), re.S)[1])
    settings = {one["id"]: one["default"] for one in declared["settings"]} | settings
    shelf = key and {"buyagain": {"list": {"value": shopify.shelf_of(key)}}}
    objects = {
        "customer": key and {"orders": orders, "metafields": shelf},
        "all_products": products,
        "routes": {"cart_add_url": "/cart/add"},
        "section": {"id": "1", "settings": settings},
    }
    command = ["ruby", Path(__file__).with_name("render.rb"), SECTION]
    return subprocess.check_output(command, input=json.dumps(objects), text=True)


def names(html):
    return re.findall(r'__name">([^<]*)', html)


@pytest.fixture
def published(shopify, shop, fit):
    del shop.orders[:-5]
    shop.sell("ann", {"coffee": 1, "filters": 1}, moment(-40))
    shop.sell("ann", {"coffee": 1, "filters": 1, "mug": 1}, moment(-20))
    shop.sell("ann", {"coffee": 1}, moment(-2, 23.5))
    buyagain.publish(fit(shopify.url, due=False), "shopify", at=TODAY)
    return shopify


def test_it_shows_what_is_on_sale_and_has_not_been_bought_since(published, shop):
    assert names(rendered(published, "ann")) == ["House blend", "Paper filters", "Mug &amp; saucer"]
    shop.join("bob")
    assert "<section" not in rendered(published, None) + rendered(published, "bob")

    shop.sell("ann", {"coffee": 1})
    shop.cancel(shop.sell("ann", {"filters": 1}))
    assert names(rendered(published, "ann", limit=1)) == ["Paper filters"]

    shop.variants["filters"].in_stock, shop.variants["mug"].listed = False, False
    assert "<section" not in rendered(published, "ann")


def test_it_works_in_a_browser(published, shop, page):
    shop.variants["coffee"].option, shop.variants["coffee"].price = HOSTILE, 19.5
    html = f'<!doctype html><html lang="en"><title>Shop</title><main>{rendered(published, "ann")}'
    page.route("**/*", lambda route: route.fulfill(body=html, content_type="text/html"))
    page.set_viewport_size(PHONE)
    page.goto("http://127.0.0.1/account")

    assert page.locator("li").first.inner_text().split("\n")[:2] == ["House blend", HOSTILE]
    assert "$19.50" in page.locator("li").first.inner_text()
    assert not violations(page) and not overflows(page)
    with page.expect_request("**/cart/add") as added:
        page.get_by_role("button", name="Add to cart: Paper filters").click()
    asked = dict(parse_qsl(added.value.post_data))
    assert asked == {"id": str(shop.variants["filters"].id), "quantity": "1"}


def test_it_passes_shopify_s_theme_linter(tmp_path):
    required((TOOLS / "node_modules").is_dir(), "Shopify's theme linter")
    (tmp_path / "sections").mkdir()
    shutil.copy(SECTION, tmp_path / "sections")
    wrong = SECTION.read_text().replace("| money", "| monee", 1).replace('"min": 1,', "")
    (tmp_path / "sections" / "wrong.liquid").write_text(wrong)

    found = json.loads(subprocess.check_output(["node", "-e", LINT, tmp_path], cwd=TOOLS))

    assert sorted((Path(one["uri"]).stem, one["check"]) for one in found) == [
        ("wrong", "UnknownFilter"),
        ("wrong", "ValidSchema"),
    ]
