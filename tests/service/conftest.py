"""One running service that most tests share. Each test keeps to customers of its own."""

import itertools
import shutil

import pytest

import buyagain
from buyagain.days import to_date
from tests.service.running import ORIGIN, SHOPIFY_SECRET, serving

_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def service(_fitted_folder, tmp_path_factory):
    """Two workers on SQLite, on the morning after the newest order."""
    folder = shutil.copytree(_fitted_folder, tmp_path_factory.mktemp("served") / "model")
    today = to_date(buyagain.load(folder).day)
    options = "--at", today, "--origin", ORIGIN, "--log-requests"
    secret = {"BUYAGAIN_SHOPIFY_SECRET": f"former-secret {SHOPIFY_SECRET}"}
    with serving(folder, *options, workers=2, environment=secret) as server:
        server.today = today
        yield server


@pytest.fixture(scope="session")
def _unused_customers(shop):
    lines = shop.orders().group_by("customer").aggregate([("product", "count_distinct")])
    return iter(lines.sort_by([("product_count_distinct", "descending")])["customer"].to_pylist())


@pytest.fixture
def customer(_unused_customers):
    """A stored customer with a long history, whom no other test touches."""
    return next(_unused_customers)


@pytest.fixture
def newcomer():
    """An id that the model has never seen, with the characters that trouble a URL."""
    return f"zoë+{next(_NUMBERS)}/a&b@example.com"
