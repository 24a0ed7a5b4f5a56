import shutil

import pytest

import buyagain
from tests.coffee_shop import fitted, orders_of, regulars


@pytest.fixture(scope="session")
def _tables_folder(tmp_path_factory):
    """The coffee shop's regulars, some who came once or left, and one person for each stage."""
    rows = [
        *regulars(),
        *(r for n in range(60) for r in orders_of(f"once{n}", 100 + n, ["coffee", "mug"], times=1)),
        *(r for n in range(40) for r in orders_of(f"left{n}", 200 + n, times=2 + n % 4)),
        *orders_of("newcomer", 3, times=1),
        *orders_of("subscriber", 28, subscription=True),
        *orders_of("cancelled", 75, subscription=True),
        *orders_of("big spender", 75, amount=50.0),
        *orders_of("small spender", 75, amount=0.5),
    ]
    return fitted(rows, tmp_path_factory.mktemp("tables") / "model").path


@pytest.fixture
def model(_tables_folder, tmp_path):
    return buyagain.load(shutil.copytree(_tables_folder, tmp_path / "model"))
