"""Fixtures that many tests share."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import buyagain
from buyagain.cli.app import main
from buyagain.numeric.kernels import Kernel

pytest_plugins = ["tests.browser", "tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Else the small inputs of tests would leave the machine code untried. See test_kernels.py.
Kernel.patience = 0


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are not part of the project."""
    folder = Path(os.environ.get("BUYAGAIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set BUYAGAIN_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def shop():
    return buyagain.simulate(customers=120, products=150, days=120, seed=1)


@pytest.fixture(scope="session")
def _fitted_folder(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted") / "model"
    buyagain.fit(shop.orders(), products=shop.catalogue(), out=folder)
    return folder


@pytest.fixture
def model_folder(_fitted_folder, tmp_path):
    """A fresh copy of the default model of `shop`."""
    return Path(shutil.copytree(_fitted_folder, tmp_path / "model"))


@pytest.fixture
def run(monkeypatch, capfd):
    """Run the command line in this process; the result has `code`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["buyagain", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run
