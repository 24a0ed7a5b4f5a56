"""The demo shop in a real browser."""

import socket

import httpx
import pytest
from playwright.sync_api import expect

import buyagain
from buyagain.ingest.sources.complete_journey import complete_journey
from buyagain.service.app import _routers
from buyagain.service.settings import ServiceSettings
from tests.browser import PHONE, overflows, violations
from tests.widget.site import TODAY


def test_a_double_click_buys_once_and_changes_the_list_and_the_timeline(site, spied_page):
    page = spied_page
    page.goto(site.server.url)
    page.get_by_label("Household").select_option(index=0)
    household = page.get_by_label("Household").input_value()
    best = buyagain.load(site.folder).recommend(household, at=TODAY, k=2)["name"]
    first = page.locator("#again .name").first
    expect(first).to_have_text(str(best[0]))
    box = page.locator("#again .add").first.bounding_box()

    # The first two clicks fall on one card, and the last on the card that takes its place.
    # The clock stands still, so that they follow at once however slow this machine is.
    page.evaluate("() => { window.held = '/shop/buy'; performance.now = () => 0; }")
    for _ in range(2):
        page.mouse.click(box["x"] + 9, box["y"] + 9)
    page.evaluate("release()")
    expect(first).to_have_text(str(best[1]))
    page.mouse.click(box["x"] + 9, box["y"] + 9)

    expect(page.locator(".bought th")).to_have_text(str(best[0]))
    assert page.evaluate("sent").count("/shop/buy") == 1
    assert violations(page) == []
    page.set_viewport_size(PHONE)
    assert not overflows(page)


def test_a_reload_keeps_the_household(site, page):
    page.goto(site.server.url)
    (chosen,) = page.get_by_label("Household").select_option(index=1)

    page.reload()

    expect(page.locator("#again .name").first).to_be_visible()
    expect(page.get_by_label("Household")).to_have_value(chosen)


def test_a_failed_request_is_not_taken_for_an_empty_list(site, spied_page):
    spied_page.add_init_script("window.failing = new URLSearchParams(location.search).get('fail')")
    for path in ("/v1/widget", "/shop/token", "/shop/households"):
        spied_page.goto(f"{site.server.url}/?fail={path}")

        expect(spied_page.locator("#notice")).to_contain_text("The shop did not answer")


def test_every_product_of_the_demo_has_a_name_of_its_own():
    orders, catalogue = complete_journey()
    names = catalogue["name"].to_pylist()

    assert len(set(names) - {None}) == len(names) == len(orders["product"].unique())
    assert not any(name.isdigit() for name in names)


def test_a_busy_port_is_reported_before_the_fit(run):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = run("demo", "--serve", "--port", busy.getsockname()[1])

    assert result.code == 2
    assert result.err.startswith("Error: Cannot listen on port")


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
