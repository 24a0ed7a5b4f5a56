"""The widget in real Chromium and Firefox, against the real service."""

import json
import re
import socket
from importlib.resources import files
from pathlib import Path

from playwright.sync_api import expect

import buyagain
from buyagain import experiments
from buyagain.days import to_day
from buyagain.state.widget_log import Action
from tests.browser import HOSTILE, PHONE, in_both_browsers, overflows, violations
from tests.widget.site import MILK, TODAY, logged, wait_for_log

pytestmark = in_both_browsers


def on_widget(page, code, argument=None):
    return page.locator("buy-it-again").evaluate(f"(widget, argument) => {code}", argument)


def hide_button(page, name="Milk"):
    return page.get_by_role("button", name=f"Don’t show this again: {name}")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_card_shows_the_product_in_the_shops_language_and_colours(visit, page):
    style = "body { color: #eee; background: #111; --buyagain-accent: #fd0 }"
    visit('currency="EUR" text-due="Leer"', lang="de-DE", style=style)

    milk = page.locator(MILK)
    expect(page.get_by_role("heading", name="Erneut kaufen", level=2)).to_be_visible()
    words = "Milk Leer 1,50 € Zuletzt gekauft: vor 8 Tagen In den Warenkorb"
    assert " ".join(milk.inner_text().split()) == words
    expect(milk.locator("img")).to_have_js_property("naturalWidth", 9)
    expect(milk.locator(".add")).to_have_css("background-color", "rgb(255, 221, 0)")
    expect(page.locator("[data-product=hostile] .badge")).to_have_count(0)
    assert violations(page) == []

    painted = """(name) => {
      const canvas = new OffscreenCanvas(1, 1).getContext("2d");
      canvas.fillStyle = getComputedStyle(name).color;
      canvas.fillRect(0, 0, 1, 1);
      return [...canvas.getImageData(0, 0, 1, 1).data];
    }"""
    for properties, grey in {
        "": 0xEE,
        "--buyagain-card: white": 0,
        "--buyagain-card: #fff1": 0xEE,
        "--buyagain-card: white; --buyagain-on-card: #333": 0x33,
    }.items():
        on_widget(page, "{ widget.style.cssText = argument }", properties)
        assert milk.locator(".name").evaluate(painted) == [grey, grey, grey, 255], properties


def test_a_catalogues_markup_stays_text_and_its_scripts_are_not_links(visit, page):
    visit()

    card = page.locator("[data-product=hostile]")
    card.locator(".name").click()

    expect(card.locator(".name")).to_have_text(HOSTILE)
    expect(card.locator("a, img")).to_have_count(0)


def test_it_fills_any_kind_of_parent_and_overflows_none(visit, page):
    visit()
    layouts = [
        "display: flex",
        "display: flex; justify-content: center",
        "display: flex; flex-direction: column; align-items: center",
        "display: grid",
        "display: grid; place-items: center",
        "display: grid; place-content: center",
        "display: table",
        "width: fit-content",
    ]
    lay_out = """([outer, layout]) => {
      const [main, parent] = ["main", "#parent"].map((name) => document.querySelector(name));
      for (const other of main.querySelectorAll("h1, button")) other.remove();
      [main.style.cssText, parent.style.cssText] = outer ? [layout, ""] : ["", layout];
      return document.querySelector("buy-it-again").offsetWidth / document.body.offsetWidth;
    }"""
    for layout in layouts:
        for outer in (False, True):
            assert page.evaluate(lay_out, [outer, layout]) == 1, (layout, outer)


def test_on_a_phone_names_keep_their_ends_and_badges_keep_off_the_picture(visit, page):
    page.set_viewport_size(PHONE)
    visit()

    for product, end in {"food 2": "potato, 2 kg", "food 12": "potato, 12 kg"}.items():
        name = page.locator(f"[data-product='{product}'] .name")
        assert name.inner_text().endswith(end) and len(name.inner_text()) <= 101
        assert name.evaluate("(name) => name.scrollHeight <= name.clientHeight")
    misplaced = """[...widget.shadowRoot.querySelectorAll(".badge")].map((badge) => {
      const [own, picture] = [badge, badge.parentNode.querySelector(".picture")]
        .map((node) => node.getBoundingClientRect());
      const wraps = own.height > 2 * parseFloat(getComputedStyle(badge).fontSize);
      return wraps || own.top < picture.bottom;
    })"""
    expect(page.locator(".badge.due").first).to_be_attached()
    expect(page.locator(".badge.soon").first).to_be_attached()
    for language in json.loads((files("buyagain.service.widget") / "texts.json").read_bytes()):
        on_widget(page, "{ widget.lang = argument }", language)
        assert not any(on_widget(page, misplaced)), language
    cross = page.locator(f"{MILK} .hide").bounding_box()
    assert min(cross["width"], cross["height"]) >= 44


def test_only_cards_that_are_seen_count_and_each_once(site, visit, page, regular):
    page.set_viewport_size(PHONE)
    products = visit(style="h1 { height: 200vh }")["products"]
    page.wait_for_timeout(600)
    assert "/v1/widget/events" not in page.evaluate("sent")

    page.locator("buy-it-again").scroll_into_view_if_needed()
    wait_for_log(site, regular, Action.IMPRESSION, products[:2])
    on_widget(page, "widget.refresh()")
    page.get_by_role("button", name="Next products").click()

    wait_for_log(site, regular, Action.IMPRESSION, products[:4])
    assert logged(site, regular, Action.VIEW) == [""]
    assert not overflows(page)
    assert violations(page) == []


def test_the_keyboard_adds_hides_and_undoes(site, visit, page, regular):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    visit()
    page.get_by_role("link", name="Milk").focus()

    press("Tab", "Enter")
    added = {"product": "milk & more", "variant": "7", "name": "Milk", "price": 1.5}
    assert page.evaluate("heard.add") == added
    press("Tab", "Space")
    expect(page.get_by_role("button", name="Undo: Milk")).to_be_focused()
    assert page.locator(MILK).inner_text().split("\n")[0] == "Milk"
    assert site.state.hidden()[regular] == {"milk & more"}
    press("Enter")
    expect(hide_button(page)).to_be_focused()
    assert regular not in site.state.hidden()
    press("Enter")
    expect(page.get_by_role("button", name="Undo: Milk")).to_be_focused()
    assert "milk & more" not in visit()["products"]


def test_hiding_is_busy_then_gives_up_and_tells_an_expired_token_apart(site, visit, page):
    visit()
    status = page.get_by_role("status")
    page.evaluate("""() => {
      window.held = "/v1/hidden";
      window.timeLimit = new AbortController();
      AbortSignal.timeout = () => timeLimit.signal;
    }""")

    hide_button(page).click()
    expect(page.locator(MILK)).to_have_attribute("aria-busy", "true")
    page.keyboard.press("Enter")
    assert page.evaluate("sent").count("/v1/hidden") == 1
    page.evaluate("timeLimit.abort(); timeLimit = new AbortController(); held = null")
    expect(status).to_contain_text("Please try again")
    expect(page.locator("[aria-busy]")).to_have_count(0)

    # The same customer with a spoilt signature gets the 401 that an expired token does.
    on_widget(page, "widget.setAttribute('token', widget.getAttribute('token') + 'x')")
    page.wait_for_function("() => heard.load.error")
    hide_button(page).click()
    expect(status).to_have_text("Your session has expired. Please reload the page.")


def test_a_double_tap_on_undo_does_not_follow_the_cards_link(visit, page):
    visit()
    hide_button(page).click()
    undo = centre(page.get_by_role("button", name="Undo: Milk"))
    page.evaluate("""() => {
    addEventListener("click", (event) => {
      window.followed ||= event.composedPath()[0].closest("a") !== null;
    });
    window.held = "/v1/hidden";
    performance.now = () => 0;  // however slow this machine, the taps follow at once
    }""")

    page.mouse.click(*undo)
    page.evaluate("release()")
    page.wait_for_function("() => !heard.hide.hidden")
    page.mouse.click(*undo)

    assert page.evaluate("followed") is False
    assert on_widget(page, "widget.shadowRoot.elementFromPoint(...argument).tagName", undo) == "A"


def test_a_refresh_or_a_renewed_token_keeps_scroll_focus_and_undo(site, visit, page, regular):
    page.set_viewport_size(PHONE)
    products = visit()["products"]
    page.locator("li .hide").nth(4).click()
    undo, cards = page.get_by_role("button", name="Undo"), page.locator("ul")
    expect(undo).to_be_focused()
    scrolled = cards.evaluate("(list) => list.scrollLeft")
    site.server.order("1", regular, products[-1]).raise_for_status()
    renewed = site.server.token(regular, seconds=999)

    for change in ("widget.refresh()", "widget.setAttribute('token', argument)"):
        on_widget(page, f"{{ heard.load = null; {change} }}", renewed)
        listed = page.wait_for_function("() => heard.load").json_value()["products"]

        assert listed == products[:4] + products[5:-1]
        assert cards.evaluate("(list) => list.scrollLeft") == scrolled > 0
        expect(page.locator("li").nth(4).get_by_role("button", name="Undo")).to_be_focused()

    switch = "(widget.setAttribute('token', argument), widget.shadowRoot.querySelector('li'))"
    assert on_widget(page, switch, site.server.token("C000001")) is None
    expect(page.locator("li").first).to_be_visible()
    expect(undo).to_have_count(0)
    on_widget(page, "widget.removeAttribute('token')")
    assert page.locator("li").count() == 0


def test_the_tutorials_snippet_adds_a_variant_and_links_to_other_products(
    site, visit, page, regular
):
    tutorial = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    visit(re.search(r'<buy-it-again token="TOKEN"([^>]*)>', tutorial)[1])

    def link(name):
        return page.get_by_role("link", name=name)

    expect(link("Add to cart: Milk")).to_have_attribute("href", f"{site.origin}/cart/add?id=7")
    expect(link("View product: Tea")).to_have_attribute("href", f"{site.origin}/milk.html?tea")
    assert page.locator("button.add").count() == 0
    assert page.locator("a.add").count() == page.locator("li").count()
    on_widget(page, "widget.removeAttribute('product-url')")
    expect(page.locator("[data-product='plain 0'] .add")).to_have_count(0)

    on_widget(page, "widget.setAttribute('cart-url', '/milk.html?id={variant}&sku={product}')")
    link("Add to cart: Milk").click()

    expect(page).to_have_url(f"{site.origin}/milk.html?id=7&sku=milk%20%26%20more")
    wait_for_log(site, regular, Action.CLICK, ["milk & more"])


def test_a_click_elsewhere_counts_before_the_cards_have_come(site, visit, page, regular):
    page.add_init_script("window.held = '/v1/widget'")
    visit(wait=False)
    page.wait_for_function("() => window.release !== undefined")

    page.get_by_role("button", name="Jam").click()

    wait_for_log(site, regular, Action.OTHER_CLICK, ["jam"])
    assert logged(site, regular, Action.VIEW) == [""]


def test_nothing_shows_without_history_a_good_token_or_a_service(visit, page):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f'service="http://127.0.0.1:{deaf.getsockname()[1]}"'
        for case in ({"customer": "stranger"}, {"token": "stale"}, {"attributes": down}):
            loaded = visit(**case)
            assert (loaded["products"], "error" in loaded) == ([], "customer" not in case)
            expect(page.locator("buy-it-again")).to_be_hidden()


def test_a_cap_per_category_gives_variety(shop, visit):
    catalogue = shop.catalogue().to_pydict()
    category = dict(zip(catalogue["product"], catalogue["category"], strict=True))

    free, capped = (
        {category[product] for product in visit(f'mode="discover" {cap}')["products"]}
        for cap in ("", 'per-category="1"')
    )

    assert len(free) < len(capped) == 12


def test_from_render_to_click_to_the_experiments_report(site, visit, page, run, request):
    name = f"launch-{request.node.callspec.id}"
    run("experiment", "create", site.folder, name, "--treatment", "atd", "--start", TODAY)
    request.addfinalizer(lambda: experiments.stop(site.state, name, to_day(TODAY)))
    launch = experiments.find(site.state, name)
    by_arm = {}
    while len(by_arm) < 2:
        customer = next(site.regulars)
        by_arm[experiments.arm_of(launch, customer)] = customer
    by_atd = buyagain.load(site.folder).recommend(by_arm["atd"], model="atd", at=TODAY, k=3)

    assert visit(customer=by_arm["none"]) == {"products": [], "experiment": name, "arm": "none"}
    page.get_by_role("button", name="Jam").click()
    wait_for_log(site, by_arm["none"], Action.OTHER_CLICK, ["jam"])
    visit(customer=by_arm["none"])
    products = visit('count="3"', customer=by_arm["atd"])["products"]
    wait_for_log(site, by_arm["atd"], Action.IMPRESSION, products)
    page.locator(".add").first.dblclick()
    wait_for_log(site, by_arm["atd"], Action.CLICK, products[:1])
    order = {
        "order": name,
        "customer": by_arm["atd"],
        "lines": [{"product": products[0], "amount": 4}],
    }
    site.server.client.post("/v1/orders", json=order).raise_for_status()
    report = json.loads(run("experiment", "report", site.folder, name, "--json", "--at", TODAY).out)

    assert products == [str(product) for product in by_atd["product"]]
    counts = "views", "impressions", "clicks", "other_clicks"
    assert [report["control"][name] for name in counts] == [2, 0, 0, 1]
    assert [report["treatment"][name] for name in counts] == [1, 3, 1, 0]
    assert report["lifts"]["click-through"]["lift"] == 1.0
    assert report["lifts"]["revenue"]["treatment"] == 4.0
    assert report["verdict"] is None
