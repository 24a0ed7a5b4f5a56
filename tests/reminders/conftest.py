import shutil

import pytest

import buyagain
from tests.coffee_shop import fitted, orders_of, regulars


@pytest.fixture(scope="session")
def coffee_folder(tmp_path_factory):
    """The regulars, and four people whose coffee is due or overdue but who must be left alone."""
    rows = [
        *regulars(),
        *orders_of("refused", 28, consent=False),
        *orders_of("unasked", 28, consent=None),
        *orders_of("subscriber", 28, subscription=True),
        *orders_of("gone", 400),
    ]
    return fitted(rows, tmp_path_factory.mktemp("coffee") / "model").path


@pytest.fixture
def folder(coffee_folder, tmp_path):
    return shutil.copytree(coffee_folder, tmp_path / "model")


@pytest.fixture
def model(folder):
    return buyagain.load(folder)
