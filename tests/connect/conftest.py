import os
from contextlib import ExitStack

import pytest

import buyagain
from buyagain import remote
from buyagain.ingest.connectors import shopify_api
from tests.standins.mailers import Klaviyo, Webhook
from tests.standins.shop import coffee_shop
from tests.standins.shopify import Shopify
from tests.standins.woocommerce import WooCommerce


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No real account's secrets are seen, and waits are short."""
    for name in list(os.environ):
        if name.startswith(("SHOPIFY_", "WOOCOMMERCE_", "KLAVIYO_", "BUYAGAIN_WEBHOOK")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(shopify_api, "FIRST_POLL_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(monkeypatch):
    """Start a stand-in, and put its secrets and its address in the environment."""
    with ExitStack() as running:

        def start(kind, *arguments):
            stand_in = running.enter_context(kind(*arguments))
            for name, value in stand_in.environment.items():
                monkeypatch.setenv(name, value)
            return stand_in

        yield start


@pytest.fixture
def shop():
    return coffee_shop()


@pytest.fixture
def shopify(start, shop):
    return start(Shopify, shop)


@pytest.fixture
def woocommerce(start, shop):
    return start(WooCommerce, shop)


@pytest.fixture(params=["shopify", "woocommerce"])
def platform(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def klaviyo(start):
    return start(Klaviyo)


@pytest.fixture
def webhook(start):
    return start(Webhook)


@pytest.fixture(params=["klaviyo", "webhook"])
def mailer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def fit(tmp_path):
    """Fit a quick model into the folder `model`."""

    def fit(*orders, **settings):
        return buyagain.fit(list(orders), model="frequency", out=tmp_path / "model", **settings)

    return fit


@pytest.fixture
def model(shopify, fit):
    return fit(shopify.url)
