"""One real Chromium for all the tests that need a browser, and a Firefox for the widget's."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Error, expect, sync_playwright

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1200, "height": 800}
# They can reach this machine's loopback and nothing else.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "ui.prefersReducedMotion": 1,
}
HOSTILE = "<img src=x onerror=window.hacked=1></script><!--"


@pytest.fixture(scope="session")
def _playwright():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(_playwright):
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    return _playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture(scope="session")
def _firefox(_playwright):
    """The system's own Firefox, driven over WebDriver BiDi. One window serves all tests."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH")
    firefox = _playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=FIREFOX_SETTINGS
    )
    try:
        return firefox.new_context(viewport=DESKTOP)
    except Error as error:
        if "unknown command" not in error.message:
            raise
        pytest.skip("This Playwright is too new for this Firefox: install the pinned version")


@pytest.fixture
def page(request):
    """A fresh page at desktop width, on which no script may fail or be smuggled in."""
    if getattr(request, "param", None) == "firefox":
        page = request.getfixturevalue("_firefox").new_page()
    else:
        chromium = request.getfixturevalue("browser")
        page = chromium.new_page(viewport=DESKTOP, reduced_motion="reduce")
    failures = []
    page.on("pageerror", lambda error: failures.append(error))
    yield page
    hacked = page.evaluate("window.hacked")
    page.close()
    # Firefox reports a request that could not connect as an error of the page.
    assert not [error for error in failures if "CORS request did not succeed" not in error.message]
    assert not hacked


in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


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
