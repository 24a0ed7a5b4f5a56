"""One real Chromium for all the tests that need a browser."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1200, "height": 800}
# It can reach this machine's loopback and nothing else.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = "<img src=x onerror=window.hacked=1></script><!--"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=20_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A fresh page at desktop width, on which no script may fail or be smuggled in."""
    page, failures = browser.new_page(viewport=DESKTOP, reduced_motion="reduce"), []
    page.on("pageerror", lambda error: failures.append(error))
    yield page
    hacked = page.evaluate("window.hacked")
    page.close()
    assert not failures
    assert not hacked


def violations(page):
    """Return what axe-core finds serious or critical."""
    found = Axe().run(page).response["violations"]
    return [
        (one["id"], [node["html"] for node in one["nodes"]])
        for one in found
        if one["impact"] in ("serious", "critical")
    ]


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
