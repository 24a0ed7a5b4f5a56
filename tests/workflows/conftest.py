import csv
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest

import buyagain
from tests.coffee_shop import CATALOGUE, TODAY, orders_of, regulars
from tests.connect.conftest import _isolated, klaviyo, start, webhook  # noqa: F401

BASE = 'folder = "model"\norders = "orders.csv"\nproducts = "products.csv"\n'


def rows_in(path="reminders.csv"):
    return {row["customer"]: row for row in csv.DictReader(Path(path).read_text().splitlines())}


def write_orders(rows, path="orders.csv"):
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), path)


def shop_rows():
    """32 regulars are due, half of them with filters. One more has not consented; one is gone."""
    return [*regulars(), *orders_of("unasked", 28, consent=None), *orders_of("gone", 400)]


@pytest.fixture(scope="session")
def _coffee_files(tmp_path_factory):
    place = tmp_path_factory.mktemp("shop")
    write_orders(shop_rows(), place / "orders.csv")
    pyarrow.csv.write_csv(CATALOGUE, place / "products.csv")
    asked = {"products": place / "products.csv", "model": "frequency", "out": place / "model"}
    buyagain.fit(place / "orders.csv", **asked)
    return place


@pytest.fixture
def night(_coffee_files, tmp_path):
    """In a folder with the coffee shop's files and model, run a night on further settings."""
    shutil.copytree(_coffee_files, tmp_path, dirs_exist_ok=True)

    def night(settings=None, at=TODAY, fails=()):
        if settings is not None:
            Path("buyagain.toml").write_text(BASE + settings)
        steps = buyagain.nightly(at=at)
        assert [step.name for step in steps if step.status == "failed"] == list(fails), steps
        return {step.name: step.text for step in steps}

    return night
