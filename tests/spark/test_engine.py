"""The Spark engine against the local one."""

import os
import shutil
import stat
import threading
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import buyagain
from buyagain.days import to_day
from buyagain.errors import DataError, UsageError
from buyagain.state import Event, Line, erasures, open_state
from buyagain.storage.folder import writing
from tests.live import record
from tests.shops import split

SHOP = buyagain.simulate(customers=150, products=120, days=56, seed=2)
RANKER = {"model": "boosted", "promotions": [date(2025, 2, 3), date(2025, 5, 5)]}
ORDERS = SHOP.orders()
NEXT_DAY = to_day(date(2025, 1, 1)) + 56


def in_order(table):
    """Spark's rows come in no order, and it may widen text."""
    table = table if isinstance(table, pa.Table) else table.toArrow()
    return sorted(table.to_pylist(), key=lambda row: (row["customer"], row.get("product")))


def assert_same_model(ours, theirs):
    assert ours.day == theirs.day
    assert ours.catalogue.table.equals(theirs.catalogue.table)
    assert np.array_equal(ours.statistics.sums, theirs.statistics.sums)
    assert ours.ledger.line_count == theirs.ledger.line_count
    people = [pa.concat_tables(s.people for s in m.ledger.shards()) for m in (ours, theirs)]
    assert in_order(people[0]) == in_order(people[1])


def scratch_with_orders():
    """Return Spark's cached and shuffled blocks."""
    files = Path(os.environ["SPARK_LOCAL_DIRS"]).rglob("*")
    return {file.name for file in files if file.name.startswith(("rdd_", "shuffle_"))}


def add_live_state(folder):
    with writing(folder), open_state(folder) as state:
        record(
            state,
            [
                Event("C000003", "L1", NEXT_DAY, [Line("P00007", 2, 5.0), Line("NOVELTY")]),
                Event("newcomer", "L2", NEXT_DAY + 1, [Line("P00001")], email="n@example.com"),
            ],
        )
        erasures.forget(state, ["C000005"])
        state.set_stock({"P00002": False})
        state.hide("C000004", "P00001")


@pytest.fixture(scope="module")
def ranker(spark, tmp_path_factory):
    orders, products = spark.createDataFrame(ORDERS), spark.createDataFrame(SHOP.catalogue())
    out = tmp_path_factory.mktemp("spark") / "model"
    scattered = orders.repartition(3)
    return buyagain.spark.fit(scattered, products=products, out=out, shards=2, **RANKER)


def test_it_fits_the_local_statistics_and_a_ranker_with_the_same_lists(ranker):
    local = buyagain.fit(ORDERS, products=SHOP.catalogue(), **RANKER)
    stored = buyagain.load(ranker.path, verify=True)

    assert len(stored.ledger) == 2
    assert_same_model(stored, local)
    for mode in ("again", "basket"):
        assert stored.models[mode].trained
        assert in_order(stored.recommend(mode=mode)) == in_order(local.recommend(mode=mode))
    assert in_order(stored.due()) == in_order(local.due())
    for entry in ranker.path.rglob("*"):
        assert stat.S_IMODE(entry.stat().st_mode) & 0o077 == 0, entry


def test_frames_hold_the_local_answers_with_live_events_and_rules(spark, ranker, tmp_path):
    folder = shutil.copytree(ranker.path, tmp_path / "model")
    add_live_state(folder)
    ours, local = buyagain.spark.load(folder), buyagain.load(folder)
    asked = {"mode": "basket", "k": 7, "rules": buyagain.Rules(exclude=["P00003"], per_category=2)}

    lists = in_order(ours.recommend(**asked))

    assert lists == in_order(local.recommend(**asked))
    customers = {row["customer"] for row in lists}
    assert "newcomer" in customers and "C000005" not in customers
    assert {"P00002", "P00003"}.isdisjoint(row["product"] for row in lists)
    assert in_order(ours.due(within=14)) == in_order(local.due(within=14))
    assert in_order(ours.recommend("C000003")) == in_order(local.recommend("C000003"))
    history = ORDERS.slice(0, 900)
    given = ours.recommend(history=spark.createDataFrame(history))
    assert in_order(given) == in_order(local.recommend(history=history))
    with pytest.raises(UsageError, match="changed since it was loaded"):
        ours.update(history).recommend()


def test_overlapping_files_returns_events_and_forgetting_count_as_locally(spark, run, tmp_path):
    """Also: a stray date, renamed products, facts about people, and a cutoff."""
    orders = ORDERS.append_column("age", pa.array(np.arange(len(ORDERS)) % 7 + 30.0))
    orders = orders.append_column("name", pc.utf8_lower(orders["product"]))
    returned = orders.slice(0, 40).to_pylist()
    for line in returned:
        line.update(date=line["date"] + timedelta(2), quantity=-1.0)
    returned.append(returned[0] | {"date": date(1970, 1, 1), "product": "STRAY", "quantity": 1.0})
    older, newer = split(orders, date(2025, 2, 10))[0], split(orders, date(2025, 2, 1))[1]
    (files := tmp_path / "orders").mkdir()
    pyarrow.csv.write_csv(pa.Table.from_pylist(older.to_pylist() + returned), files / "a.csv")
    pq.write_table(newer, files / "b.parquet")
    (renamed := tmp_path / "skus.csv").write_text("old,new\nP00010,P00011\n")
    flags = "--model", "mpg", "--no-due", "--sku-map", renamed, "--until", "2025-02-27"
    for engine in ("local", "spark"):
        add_live_state(tmp_path / engine)
        assert run("fit", files, *flags, "--engine", engine, "--out", tmp_path / engine).code == 0

    ours, local = buyagain.load(tmp_path / "spark"), buyagain.load(tmp_path / "local")

    assert_same_model(ours, local)
    assert ours.ledger.line_count < len(older) + len(newer)
    assert ours.ledger.find("C000005") is None
    assert "NOVELTY" in ours.catalogue.numbers and "STRAY" not in ours.catalogue.numbers
    assert ours.contents.reading == local.contents.reading
    assert ours.ledger.find("newcomer") and not ours.lookup.facts("newcomer").events


def test_a_refit_merges_with_the_folders_ledger_as_locally(spark, tmp_path):
    def rows(owner_of_last, count):
        owners = [f"c{n}" for n in range(count - 1)] + [owner_of_last]
        return [(f"o{n}", who, "tea", date(2025, 1, n + 1)) for n, who in enumerate(owners)]

    asked, columns = (
        {"model": "frequency", "due": False},
        "order string, customer string, product string, date date",
    )
    for frame in (
        spark.createDataFrame(own, columns) for own in (rows("c19", 20), rows("moved", 9))
    ):
        ours = buyagain.spark.fit(frame, out=tmp_path / "spark", shards=4, **asked)
        local = buyagain.fit(frame.toArrow(), out=tmp_path / "local", **asked)

    assert_same_model(buyagain.load(ours.path), local)
    assert [len(ours.history(who).days) for who in ("c8", "moved", "c19")] == [0, 1, 1]


EXPORT = """\
Name,Phone,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Lineitem requires shipping
#1,020 7946 0018,2025-01-06,1,chai latte,,true
#1,020 7946 0018,2025-01-06,1,Checkout+,C,false
#2,+44 20 7946 0018,2025-01-09,1,Chai Latte,,true
"""


def test_one_export_is_read_and_remembered_as_locally(spark, tmp_path):
    (path := tmp_path / "orders.csv").write_text(EXPORT)
    asked = {"model": "frequency", "due": False}
    local = buyagain.fit(path, **asked)
    buyagain.spark.fit(path, out=tmp_path / "model", session=spark, **asked)
    ours = buyagain.load(tmp_path / "model")

    assert ours.contents.reading == {"learned": {"add_ons": ["C"], "phone_region": "GB"}}
    assert ours.recommend().equals(local.recommend())
    assert ours.recommend()["product"].to_pylist() == ["Chai Latte"]


def test_an_order_keeps_its_customer_across_partitions(spark, tmp_path):
    rows = [
        (f"o{order}", f"c{order % 5}" if product == "a" else None, product, date(2025, 1, order))
        for product in "abc"
        for order in range(1, 21)
    ]
    frame = spark.createDataFrame(rows, "order string, customer string, product string, date date")
    asked = {"model": "frequency", "due": False}

    ours = buyagain.spark.fit(frame, out=tmp_path / "model", **asked)

    assert ours.ledger.line_count == 60
    assert_same_model(ours, buyagain.fit(frame.toArrow(), **asked))


def test_executors_write_parquet_that_replaces_only_their_own(ranker, run, tmp_path):
    out, local = tmp_path / "lists.parquet", buyagain.load(ranker.path)
    on_spark = ranker.path, "--engine", "spark"

    assert run("due", *on_spark, "--by-customer", "--out", out).code == 0
    assert in_order(pq.read_table(out)) == in_order(local.outlook())
    assert run("recommend", *on_spark, "-k", 3, "--out", out).code == 0
    assert in_order(pq.read_table(out)) == in_order(local.recommend(k=3))
    assert len(list(out.glob("part-*.parquet"))) == 2
    assert all(entry.stat().st_mode & 0o077 == 0 for entry in [out, *out.iterdir()])
    assert list(tmp_path.iterdir()) == [out]
    assert run("recommend", *on_spark).out == run("recommend", ranker.path).out

    (out / "thesis.tex").write_text("mine")
    refused = run("recommend", *on_spark, "--out", out)
    assert refused.code == 2 and "did not write" in refused.err
    assert (out / "thesis.tex").exists()


def test_the_tables_of_products_and_customers_are_the_local_ones(ranker):
    local = buyagain.load(ranker.path)

    assert ranker.products().toArrow().to_pylist() == local.products().to_pylist()
    assert ranker.customers(frame="arrow") == local.customers()


def test_a_failed_job_leaves_the_old_output_and_says_why(ranker, run, tmp_path):
    folder, out = shutil.copytree(ranker.path, tmp_path / "model"), tmp_path / "lists.parquet"
    out.write_text("yesterday's")
    shard = folder / "versions/1/ledger.1.arrow"
    shard.write_bytes(bytes(shard.stat().st_size))

    failed = run("recommend", folder, "--engine", "spark", "--out", out)

    assert failed.code == 2 and "is damaged" in failed.err and "Traceback" not in failed.err
    assert out.read_text() == "yesterday's"
    assert sorted(tmp_path.iterdir()) == [out, folder]


def test_a_failed_fit_leaves_the_old_model_and_no_orders_behind(spark, ranker, tmp_path):
    folder, before = shutil.copytree(ranker.path, tmp_path / "model"), scratch_with_orders()
    cancelled = ORDERS.append_column("status", pa.repeat("cancelled", len(ORDERS)))

    with pytest.raises(DataError, match="No purchase is left"):  # after the ledger was written
        buyagain.spark.fit(spark.createDataFrame(cancelled), out=folder)

    assert [entry.name for entry in (folder / "versions").iterdir()] == ["1"]
    assert buyagain.load(folder, verify=True).ledger.line_count == len(ORDERS)
    assert scratch_with_orders() <= before


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ([("a", "p", "13/01/2025"), ("b", "p", "01/14/2025")], UsageError, "lack typed dates"),
        ([("17.0", "p", "2025-01-01"), ("x", "p", "2025-01-02")], UsageError, "or 17850.0"),
        ([("a", "p", "soon"), ("b", "p", "2025-01-02")], DataError, "1 of 2 lines"),
    ],
)
def test_what_it_cannot_read_as_the_local_engine_is_refused(spark, tmp_path, rows, error, message):
    frame = spark.createDataFrame(rows, "customer string, product string, date string")

    with pytest.raises(error, match=message):
        buyagain.spark.fit(frame, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--engine", "hadoop"], "Choose local or spark"),
        (["--master", "yarn"], "Add --engine spark"),
    ],
)
def test_a_wrong_engine_is_refused(run, tmp_path, flags, message):
    refused = run("fit", "orders.csv", "--out", tmp_path / "model", *flags)

    assert refused.code == 2 and message in refused.err


def executors():
    children = psutil.Process().children(recursive=True)
    running = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "CoarseGrainedExecutorBackend" in str(child.cmdline())]


def test_an_executor_killed_while_writing_the_ledger_changes_nothing(spark, tmp_path):
    out, victim, written_before = tmp_path / "model", executors()[0], []
    finished = threading.Event()

    def kill():
        while not finished.is_set() and not (files := list(out.glob("versions/*/attempts/*"))):
            time.sleep(0.005)
        victim.kill()
        written_before.append(len(files))

    (killer := threading.Thread(target=kill)).start()
    asked = {"model": "mpg", "due": False}
    try:
        buyagain.spark.fit(spark.createDataFrame(ORDERS), out=out, shards=8, **asked)
    finally:
        finished.set()
        killer.join()
    ours, local = buyagain.load(out, verify=True), buyagain.fit(ORDERS, **asked)

    assert 0 < written_before[0] < 8 and victim not in executors()
    assert_same_model(ours, local)
    assert in_order(ours.recommend()) == in_order(local.recommend())
    assert len(list(out.glob("versions/1/ledger.*"))) == 8  # and the catalogue
