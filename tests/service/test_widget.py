"""The widget and the demo shop in real Chromium, against the real service."""

import json
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from types import SimpleNamespace

import httpx
import pyarrow as pa
import pytest
from playwright.sync_api import expect

import buyagain
from buyagain import experiments
from buyagain.days import to_date, to_day
from buyagain.service.app import _routers
from buyagain.service.settings import ServiceSettings
from buyagain.state import open_state
from buyagain.state.experiments import Action, widget_events
from tests.browser import HOSTILE, PHONE, overflows, violations
from tests.service.running import serving

TODAY = "2025-05-01"
PAGE = """<!doctype html><html lang="{lang}"><title>Shop</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="style-src 'nonce-own'; require-trusted-types-for 'script'">
<style nonce="own">{style}</style>
<main><h1>Shop</h1><button data-buyagain-other="jam">Jam</button>
<script src="{service}/v1/widget.js" async></script>
<buy-it-again token="{token}" {attributes}></buy-it-again></main>
"""
# The products of customers "regular 0" to "regular 29", with the days since each purchase.
OWN = {
    "milk & more": (
        {
            "name": "Milk",
            "price": 1.5,
            "url": "/milk.html",
            "image_url": "/milk.svg",
            "variant_id": "7",
        },
        range(8, 110, 7),
    ),
    "hostile": (
        {"name": HOSTILE, "url": " JavaScript:window.hacked=1", "image_url": "javascript:hacked=1"},
        range(2, 110, 21),
    ),
    **{f"plain {number}": ({}, (30 + number, 70)) for number in range(8)},
}
MILK = "[data-product='milk & more']"


@pytest.fixture(scope="module")
def site(shop, tmp_path_factory):
    """A service, and a shop's web server at another origin."""
    pages, folder = tmp_path_factory.mktemp("pages"), tmp_path_factory.mktemp("widget") / "model"
    (pages / "milk.html").write_text("<title>Milk</title>")
    (pages / "milk.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    )
    own = [
        {"customer": f"regular {number}", "product": product, "date": to_date(to_day(TODAY) - ago)}
        for number in range(30)
        for product, (_, days) in OWN.items()
        for ago in days
    ]
    orders = pa.concat_tables([shop.orders(), pa.Table.from_pylist(own)], promote_options="default")
    listed = [{"product": product, **facts} for product, (facts, _) in OWN.items()]
    products = pa.concat_tables(
        [shop.catalogue(), pa.Table.from_pylist(listed)], promote_options="default"
    )
    buyagain.fit(orders, products=products, model="frequency", out=folder)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=pages)
    ) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{web.server_port}"
        with (
            serving(folder, "--at", TODAY, "--origin", origin, storefront=True) as server,
            open_state(folder) as state,
        ):
            yield SimpleNamespace(
                server=server, folder=folder, state=state, pages=pages, origin=origin
            )
        web.shutdown()


@pytest.fixture
def visit(site, page):
    """Open a shop page with the widget, and return what its load event says."""
    page.add_init_script(
        """window.heard = {};
        for (const name of ["load", "add"])
          addEventListener(`buyagain:${name}`, (event) => { heard[name] = event.detail; });"""
    )

    def visit(customer, attributes="", lang="en", style="", token=None):
        token = token or site.server.token(customer)
        filled = {"lang": lang, "style": style, "token": token, "attributes": attributes}
        name = f"{len(list(site.pages.iterdir()))}.html"
        (site.pages / name).write_text(PAGE.format(service=site.server.url, **filled))
        page.goto(f"{site.origin}/{name}")
        return page.wait_for_function("() => heard.load").json_value()

    return visit


def logged(site, customer, action):
    query = widget_events.select().filter_by(customer=customer, kind=action)
    with site.state.reading() as connection:
        return sorted(row.product for row in connection.execute(query))


def wait_for_log(site, customer, action, products):
    site.server.wait_until(lambda: logged(site, customer, action) == sorted(products), 20)


def test_a_card_shows_the_product_in_the_shops_language_and_colours(visit, page):
    style = "body { color: #eee; background: #111; --buyagain-accent: #fd0 }"
    visit("regular 0", 'currency="EUR" text-due="Leer"', lang="de-DE", style=style)

    milk = page.locator(MILK)
    expect(page.get_by_role("heading", name="Erneut kaufen", level=2)).to_be_visible()
    assert milk.inner_text().split() == [
        "Milk",
        "Leer",
        "1,50",
        "€",
        "Zuletzt",
        "gekauft:",
        "vor",
        "8",
        "Tagen",
        "In",
        "den",
        "Warenkorb",
    ]
    expect(milk.locator("img")).to_have_js_property("naturalWidth", 9)
    expect(milk.locator(".add")).to_have_css("background-color", "rgb(255, 221, 0)")
    expect(page.locator("[data-product=hostile] .badge")).to_have_count(0)
    assert violations(page) == []


def test_a_catalogues_markup_stays_text_and_its_scripts_are_not_links(visit, page):
    visit("regular 1")

    card = page.locator("[data-product=hostile]")
    card.locator(".name").click()

    expect(card.locator(".name")).to_have_text(HOSTILE)
    expect(card.locator("a, img")).to_have_count(0)


def test_only_cards_that_are_seen_count_and_each_once(site, visit, page):
    page.set_viewport_size(PHONE)
    products = visit("regular 2", style="h1 { height: 200vh }")["products"]
    page.wait_for_timeout(800)
    assert logged(site, "regular 2", Action.IMPRESSION) == []

    page.locator("buy-it-again").scroll_into_view_if_needed()
    wait_for_log(site, "regular 2", Action.IMPRESSION, products[:2])
    page.evaluate("document.querySelector('buy-it-again').refresh()")
    page.get_by_role("button", name="Next products").click()

    wait_for_log(site, "regular 2", Action.IMPRESSION, products[:4])
    assert logged(site, "regular 2", Action.VIEW) == [""]
    assert not overflows(page)
    assert violations(page) == []


def test_the_keyboard_adds_hides_and_undoes(site, visit, page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    visit("regular 3")
    page.get_by_role("link", name="Milk").focus()

    press("Tab", "Enter")
    assert page.evaluate("heard.add") == {
        "product": "milk & more",
        "variant": "7",
        "name": "Milk",
        "price": 1.5,
    }
    press("Tab", "Space")
    expect(page.get_by_role("button", name="Undo: Milk")).to_be_focused()
    assert site.state.hidden() == {"regular 3": {"milk & more"}}
    press("Enter")
    expect(page.get_by_role("button", name="Don’t show this again: Milk")).to_be_focused()
    assert site.state.hidden() == {}
    press("Enter")
    expect(page.get_by_role("button", name="Undo: Milk")).to_be_focused()
    assert "milk & more" not in visit("regular 3")["products"]


def test_a_cart_link_is_followed_and_its_click_outlives_the_page(site, visit, page):
    visit("regular 4", 'cart-url="/milk.html?id={variant}&amp;sku={product}"')

    page.get_by_role("link", name="Add to cart: Milk").click()

    expect(page).to_have_url(f"{site.origin}/milk.html?id=7&sku=milk%20%26%20more")
    wait_for_log(site, "regular 4", Action.CLICK, ["milk & more"])


def test_nothing_shows_without_history_a_good_token_or_a_service(visit, page):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f'service="http://127.0.0.1:{deaf.getsockname()[1]}"'
        for case in ({"customer": "stranger"}, {"token": "stale"}, {"attributes": down}):
            assert visit(**{"customer": "regular 5"} | case)["products"] == []
            assert page.locator("buy-it-again").bounding_box() is None


def test_a_cap_per_category_gives_variety(shop, visit):
    catalogue = shop.catalogue().to_pydict()
    category = dict(zip(catalogue["product"], catalogue["category"], strict=True))

    free, capped = (
        {category[product] for product in visit("regular 29", f'mode="discover" {cap}')["products"]}
        for cap in ("", 'per-category="1"')
    )

    assert len(free) < len(capped) == 12


def test_signing_out_clears_the_cards(visit, page):
    assert visit("regular 6")["products"]

    page.evaluate("document.querySelector('buy-it-again').removeAttribute('token')")

    assert page.locator("li").count() == 0


def test_from_render_to_click_to_the_experiments_report(site, visit, page, run, request):
    run("experiment", "create", site.folder, "launch", "--treatment", "atd", "--start", TODAY)
    request.addfinalizer(lambda: experiments.stop(site.state, "launch", to_day(TODAY)))
    launch = experiments.find(site.state, "launch")
    by_arm = {experiments.arm_of(launch, f"regular {n}"): f"regular {n}" for n in range(7, 29)}
    by_atd = buyagain.load(site.folder).recommend(by_arm["atd"], model="atd", at=TODAY, k=3)

    assert visit(by_arm["none"]) == {"products": [], "experiment": "launch", "arm": "none"}
    page.get_by_role("button", name="Jam").click()
    wait_for_log(site, by_arm["none"], Action.OTHER_CLICK, ["jam"])
    visit(by_arm["none"])
    products = visit(by_arm["atd"], 'count="3"')["products"]
    wait_for_log(site, by_arm["atd"], Action.IMPRESSION, products)
    page.locator(".add").first.dblclick()
    wait_for_log(site, by_arm["atd"], Action.CLICK, products[:1])
    order = {
        "order": "1",
        "customer": by_arm["atd"],
        "lines": [{"product": products[0], "amount": 4}],
    }
    site.server.client.post("/v1/orders", json=order).raise_for_status()
    report = json.loads(
        run("experiment", "report", site.folder, "launch", "--json", "--at", TODAY).out
    )

    assert products == [str(product) for product in by_atd["product"]]
    counts = "views", "impressions", "clicks", "other_clicks"
    assert [report["control"][name] for name in counts] == [2, 0, 0, 1]
    assert [report["treatment"][name] for name in counts] == [1, 3, 1, 0]
    assert report["lifts"]["click-through"]["lift"] == 1.0
    assert report["lifts"]["revenue"]["treatment"] == 4.0
    assert report["verdict"] is None


@pytest.mark.parametrize(
    ("path", "more"), [("/v1/widget", {}), ("/v1/widget/events", {"events": [{"action": "click"}]})]
)
def test_a_token_reads_and_logs_for_its_own_customer_alone(site, path, more):
    body = {"view": 1, "customer": "C000001", **more}
    another = {"Authorization": f"Bearer {site.server.token('C000002')}"}

    assert site.server.anonymous.post(path, json=body).status_code == 401
    assert site.server.anonymous.post(path, json=body, headers=another).status_code == 403
    assert logged(site, "C000001", Action.VIEW) == logged(site, "C000001", Action.CLICK) == []


def test_every_language_has_every_text():
    texts = json.loads((files("buyagain.service.widget") / "texts.json").read_text("utf-8"))

    assert all(
        own.keys() == texts["en"].keys() and "{when}" in own["last"] for own in texts.values()
    )


def test_buying_in_the_demo_shop_changes_the_list_and_the_timeline(site, page):
    page.goto(site.server.url)
    page.get_by_label("Household").select_option(index=0)
    household = page.get_by_label("Household").input_value()
    best = buyagain.load(site.folder).recommend(household, at=TODAY, k=2)["name"]
    first = page.locator("#again .name").first
    expect(first).to_have_text(str(best[0]))

    page.locator("#again .add").first.click()

    expect(first).to_have_text(str(best[1]))
    expect(page.locator(".bought th")).to_have_text(str(best[0]))
    assert violations(page) == []
    page.set_viewport_size(PHONE)
    assert not overflows(page)


@pytest.mark.parametrize("headers", [{"Host": "shop.example"}, {"Origin": "https://shop.example"}])
def test_the_demo_shop_signs_nobody_in_for_another_site(site, headers):
    answer = site.server.anonymous.post(
        "/shop/token", json={"customer": "C000001"}, headers=headers
    )

    assert answer.status_code == httpx.codes.FORBIDDEN


def test_plain_serve_has_no_demo_shop(site):
    paths = [
        route.path for router in _routers(ServiceSettings(site.folder)) for route in router.routes
    ]

    assert "/v1/widget" in paths
    assert not [path for path in paths if path == "/" or path.startswith("/shop")]
