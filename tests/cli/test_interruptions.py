"""Ctrl-C and a full disk leave the last model and output whole, and no scratch files."""

import itertools
import os
import resource
import signal
import tempfile
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

import buyagain
from buyagain.ledger.shard import Shard
from buyagain.recommender.answering.scorer import Scorer
from buyagain.storage import folder, version

FIT = "fit orders.parquet --model mpg --no-due --out model"
UPDATE = "update model orders.parquet"
RECOMMEND = "recommend model -k 30 --out lists.csv"


@pytest.fixture
def place(shop, run, tmp_path, monkeypatch):
    """A folder with orders, a model of several shards, its lists, and the temporary folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr("buyagain.ledger.ids.LINES_PER_SHARD", 2_000)
    pq.write_table(shop.orders(), "orders.parquet")
    assert run(*FIT.split()).code == run(*RECOMMEND.split()).code == 0
    return tmp_path


def contents(place):
    return {path: path.is_file() and path.read_bytes() for path in place.rglob("*")}


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell has the programs that it starts in the background ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@contextmanager
def room_for(size):
    """Make the system refuse to let any file of this process grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("command", "owner", "step"),
    [
        (FIT, Shard, "build"),
        (FIT, version, "write_arrow"),
        (UPDATE, version, "write_arrow"),
        (UPDATE, folder, "flush"),
        (RECOMMEND, Scorer, "recommendation_batch"),
    ],
)
def test_a_signal_in_the_middle_of_a_step(place, run, monkeypatch, command, owner, step, stop):
    before, calls, real = contents(place), itertools.count(1), getattr(owner, step)

    def interrupted(*arguments):
        if next(calls) == 3:
            os.kill(os.getpid(), stop)
        return real(*arguments)

    monkeypatch.setattr(owner, step, interrupted)
    monkeypatch.setattr("buyagain.ledger.scratch.MEMORY_BYTES", 0)

    stopped = run(*command.split())

    assert stopped.code == 130 and "Traceback" not in stopped.err
    assert contents(place) == before


@pytest.mark.parametrize(
    ("command", "memory", "message"),
    [
        (FIT, 0, "Cannot write scratch data"),
        (FIT, 2**28, "Any model that was there is unchanged"),
        (UPDATE, 0, "Cannot write scratch data"),
        (UPDATE, 2**28, "Any model that was there is unchanged"),
        (RECOMMEND, 2**28, "Could not write lists.csv"),
        (RECOMMEND.replace(".csv", ".parquet"), 2**28, "Could not write lists.parquet"),
    ],
)
def test_a_full_disk(place, run, monkeypatch, command, memory, message):
    before = contents(place)
    monkeypatch.setattr("buyagain.ledger.scratch.MEMORY_BYTES", memory)

    with room_for(20_000):
        failed = run(*command.split())

    assert failed.code == 2 and message in failed.err
    assert contents(place) == before
    assert len(buyagain.load("model", verify=True).recommend())
