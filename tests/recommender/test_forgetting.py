import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest

import buyagain
from buyagain.days import to_day
from buyagain.errors import UnknownCustomerError
from buyagain.ledger import ids
from buyagain.recommender.lifecycle.forgetting import forget
from buyagain.reminders import remind
from buyagain.state import Event, Line, erasures, events, open_state, tables
from tests.coffee_shop import TODAY, fitted, orders_of, regulars
from tests.live import record
from tests.widget.site import log_visit

SENTINEL = "sentinel-7f3a9c1e5b2d48e6a0c4-customer"
EMAIL = "only.once.93b1f6d2@example.org"
ORDERS = [*regulars(), *orders_of(SENTINEL, 28, email=EMAIL)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return fitted(ORDERS, tmp_path_factory.mktemp("forgetting") / "model").path


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def traces(folder):
    """Return the files that hold the id or the address."""
    # In another process, since closing a database file would release this process's locks on it.
    found = subprocess.run(
        ["grep", "-rlaF", "-e", SENTINEL, "-e", EMAIL, folder], capture_output=True
    )
    assert found.returncode in (0, 1)
    return {Path(name).name for name in found.stdout.decode().splitlines()}


def fill_every_table(folder, state):
    day = to_day(TODAY)
    # Enough neighbours for pages to split, which leaves stale copies of rows behind.
    for number in range(40):
        names = [SENTINEL, *(f"sentinel-{number}-{other}" for other in range(3))]
        emails = dict.fromkeys(names[1:]) | {SENTINEL: EMAIL}
        record(
            state,
            [
                Event(n, f"{names.index(n)}-{number}", day - 1, [Line("mug")], email=emails[n])
                for n in names
            ],
        )
    state.hide(SENTINEL, "filters")
    events.choose(state, SENTINEL, True, datetime.now())
    log_visit(state, SENTINEL, day, 1, clicked=["mug"])
    model = buyagain.load(folder).update().save(folder)
    record(state, [Event("stays", "last", day - 1, [Line("mug")])])
    remind(model, folder.parent / "list.csv", at=TODAY)
    with state.reading() as connection:
        for table in tables.metadata.sorted_tables:
            if "customer" in table.c:
                assert connection.execute(table.select().filter_by(customer=SENTINEL)).first()


def test_nothing_is_left_in_the_folders_bytes_or_the_databases_dump(
    folder, database, run, request, monkeypatch
):
    def dump():
        return request.getfixturevalue("postgres_server").dump(database).decode()

    monkeypatch.setenv("BUYAGAIN_DATABASE", database or "")
    # Kept open throughout, as a running service would, so that SQLite's log stays.
    with open_state(folder) as state:
        fill_every_table(folder, state)
        assert state.customer(SENTINEL).events
        assert len(list((folder / "versions").iterdir())) == 2
        assert "ledger.0.arrow" in traces(folder)
        assert EMAIL in dump() if database else "state.db-wal" in traces(folder)

        done = run("forget", folder, "--customer", SENTINEL)

        assert (done.code, done.err[:17]) == (0, "Forgot 1 customer")
        assert traces(folder) == set()
        assert not database or (SENTINEL not in dump() and EMAIL not in dump())
        assert len(state.customer("stays").events) == 1
    assert len(buyagain.load(folder).history("c1").days) == 6


def test_a_sharded_model_that_keeps_customers_vectors_forgets_too(tmp_path, monkeypatch):
    monkeypatch.setattr(ids, "LINES_PER_SHARD", 300)
    orders = [*ORDERS, *orders_of(SENTINEL, 3, ["mug"], email=EMAIL)]
    model = fitted(orders, tmp_path / "model", model="tifuknn", due=False).forget(SENTINEL)
    never = fitted(regulars(), tmp_path / "never", model="tifuknn", due=False)

    assert len(model.ledger) > 1
    assert traces(model.path) == set()
    assert buyagain.load(model.path).recommend(mode="basket") == never.recommend(mode="basket")


def test_the_sums_are_those_of_a_shop_that_never_had_the_customer(folder, tmp_path):
    forget(folder, SENTINEL)
    never = fitted(regulars(), tmp_path / "never", due=False)
    assert buyagain.load(folder).statistics.sums == pytest.approx(never.statistics.sums)


def test_no_later_fit_update_save_or_list_brings_them_back(folder):
    before, table = buyagain.load(folder), pa.Table.from_pylist(ORDERS)
    forget(folder, [SENTINEL])

    with pytest.raises(UnknownCustomerError):
        before.recommend(SENTINEL)
    for listed in (before.recommend(), before.recommend(history=table), before.due()):
        assert {"c1", SENTINEL} & set(listed["customer"].to_pylist()) == {"c1"}
    for write in (
        lambda: before.save(folder),
        lambda: buyagain.load(folder).update(table).save(folder),
        lambda: fitted(ORDERS, folder, due=False),
        lambda: fitted(ORDERS, None, due=False).save(folder),
    ):
        write()
        assert traces(folder) == set()


def test_a_run_that_was_cut_short_is_finished_by_the_next(folder):
    with open_state(folder) as state:
        erasures.forget(state, [SENTINEL])
    shutil.copytree(folder / "versions" / "1", folder / "versions" / "draft")

    assert forget(folder, EMAIL.upper()).removed == [SENTINEL]
    assert traces(folder) == set()


def test_a_mistyped_address_bars_nobody_unless_forced_and_that_can_be_undone(folder, run, tmp_path):
    def is_taken_in():
        orders = pa.Table.from_pylist(orders_of("c500", 1, email="c27@example.con"))
        return bool(buyagain.load(folder).update(orders).ledger.find("c500"))

    typo = "forget", folder, "--customer", "c27@example.con"
    done = run(*typo, "--customer", "c1")
    assert done.code == 2 and "Did you mean 'c27@example.com'" in done.err and "--force" in done.err
    assert is_taken_in() and not buyagain.load(folder).ledger.find("c1")

    assert run(*typo, "--force").code == 0 and not is_taken_in()
    assert run(*typo, "--undo").code == 0 and is_taken_in()
    assert "not barred" in run(*typo, "--undo").err
    assert "cannot be undone" in run("forget", folder, "--customer", "c1", "--undo").err
    assert run("forget", folder, "--customer", "c1").code == 0
    assert run("forget", tmp_path, "--customer", "c1").code == 2
    assert not (tmp_path / "state.db").exists()
