"""Files of every kind, folders, archives and databases."""

import gzip
import io
import json
import sqlite3
import stat
import tempfile
import zipfile
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import openpyxl
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlalchemy import make_url

from buyagain.errors import BuyAgainError, DataError, UsageError
from buyagain.ingest import pipeline, read_orders
from buyagain.ingest.sources import databases, files
from buyagain.ledger import scratch

JANUARY = "customer,product,date\na,007,2025-01-06\n"
FEBRUARY = "customer,product,date\na,007,2025-02-06\n"
BOTH = [("a", "007", "2025-01-06", 1), ("a", "007", "2025-02-06", 1)]


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(path, sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


def test_folders_globs_and_lists(write, bought, tmp_path):
    paths = [
        write(JANUARY, "shop [1]/1.csv"),
        write(gzip.compress(FEBRUARY.encode()), "shop [1]/b/2.csv.gz"),
    ]
    write("product,name\n007,Tea\n", "shop [1]/products.csv")
    write("\x00junk", "shop [1]/._1.csv")
    assert bought(paths) == bought(str(tmp_path / "**" / "[12].csv*")) == BOTH
    assert bought(tmp_path / "shop [1]") == BOTH
    assert "Skipped" in bought.report.summary() and "products.csv" in bought.report.summary()


def test_a_file_in_a_folder_that_is_nearly_orders_is_not_skipped(write, tmp_path):
    write(JANUARY)
    write("custmer,product,date,quantity\na,x,2025-02-06,1\n", "typo.csv")
    with pytest.raises(DataError, match=r"typo.csv has no column for the customer"):
        read_orders(tmp_path)


def test_plain_files_may_overlap_or_be_cut_in_mid_day(write, bought):
    first = write(JANUARY + "a,x,2025-01-07\na,x,2025-01-07\na,y,2025-01-07\n", "1.csv")
    second = write(FEBRUARY + "a,x,2025-01-07\na,x,2025-01-07\na,z,2025-01-07\n", "2.csv")
    assert [(row[1], row[3]) for row in bought(first, second)[2:]] == [("x", 2), ("y", 1), ("z", 1)]
    assert bought(first, first) == bought(first)


def test_the_parts_of_a_partitioned_data_set_are_one_table(bought, tmp_path):
    (folder := tmp_path / "date=2025-01-06").mkdir()
    for part in ("part-0.parquet", "part-1.parquet"):
        pq.write_table(pa.table({"customer": [1], "product": ["007"]}), folder / part)
    assert bought(tmp_path) == [("1", "007", "2025-01-06", 2)]


def test_json_values_may_change_type_and_keys_may_be_left_out(write, bought):
    rows = [
        {"customer": 12345678901234567890123, "product": "007", "date": "2025-01-06T23:00-05:00"},
        {"customer": "é", "product": 5, "date": "2025-01-06", "quantity": "2"},
    ]
    expected = [("12345678901234567890123", "007", "2025-01-06", 1), ("é", "5", "2025-01-06", 2)]
    assert bought(write("\n\n".join(map(json.dumps, rows)), "orders.jsonl")) == expected
    assert bought(write(json.dumps(rows, indent=2), "orders.json")) == expected
    with pytest.raises(DataError, match="malformed row on line 2"):
        read_orders(write(json.dumps(rows[0]) + '\n{"customer": "cut of', "orders.jsonl"))


def test_every_sheet_of_orders_is_read(bought, tmp_path):
    header = ["Customer", "Product", "Date", "Quantity"]
    sheets = {
        "Notes": [["Exported on Monday"]],
        "January": [["Sales"], [], [None, *header], [None, 17850, "007", date(2025, 1, 6), 1.25]],
        "February": [
            header,
            [17850.0, 85123, datetime(2025, 2, 6, 9), 2],
            [],
            [None, 1, "6 Feb 2025"],
        ],
    }
    assert bought(workbook(tmp_path / "orders.xlsx", sheets)) == [
        ("17850", "007", "2025-01-06", 1.25),
        ("17850", "85123", "2025-02-06", 2),
    ]
    assert bought.report.examples("no customer")[0].line == 4


def test_a_true_number_is_not_read_in_the_style_of_its_neighbours_text(tmp_path):
    rows = [["customer", "product", "date", "quantity"]]
    rows += [["a", "x", date(2025, 1, 6), quantity] for quantity in (1.125, "2,5")]
    with pytest.raises(DataError, match=r"'1.125' could have a decimal mark"):
        read_orders(workbook(tmp_path / "orders.xlsx", {"Sales": rows}))


def test_a_workbook_with_a_far_stray_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = "x"
    book.save(tmp_path / "wide.xlsx")
    with pytest.raises(DataError, match="ZZ1000000"):
        read_orders(tmp_path / "wide.xlsx")


def test_archives_are_unpacked_privately_and_removed(write, bought, temporary, monkeypatch):
    path = write(zipped({"1.csv": JANUARY, "b/2.csv.gz": gzip.compress(FEBRUARY.encode("utf-16"))}))
    assert bought(path) == BOTH
    modes = set()

    def interrupt(*_):
        modes.update(stat.S_IMODE(entry.stat().st_mode) for entry in temporary.rglob("*"))
        raise KeyboardInterrupt

    monkeypatch.setattr(pipeline.ReadPipeline, "profile", interrupt)
    with pytest.raises(KeyboardInterrupt):
        read_orders(path)
    assert modes == {0o700, 0o600}
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(bytes(5 * 2**20)), "more than 200 times its size"),
        (zipped({"a.csv": bytes(5 * 2**20)}), "more than 200 times its size"),
        (
            gzip.compress(gzip.compress(gzip.compress(JANUARY.encode()))),
            "more than 2 archives deep",
        ),
        (gzip.compress(JANUARY.encode())[:-12], "damaged"),
        (zipped({"a.csv": JANUARY})[:-9], "damaged"),
        (zipped({"xl/workbook.xml": "<oops"}), "cannot be opened as a workbook"),
        (zipped({"photo.png": "x"}), "Found no CSV"),
        (b"PAR1 cut short", "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not CSV"),
        (JANUARY.encode() + b"a," + b"x" * 3 * 2**20 + b",2025-01-07\n", "longer than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_or_damaged_file_is_refused(write, temporary, monkeypatch, content, message):
    monkeypatch.setattr(files, "ALLOWANCE_BYTES", 2**20)
    with pytest.raises(DataError, match=message):
        read_orders(write(content))
    assert not list(temporary.iterdir())


def test_chunks_kept_on_disk_give_the_same_purchases(shop, bought, monkeypatch, tmp_path):
    expected = bought(shop.orders())
    pq.write_table(shop.orders(), tmp_path / "orders.parquet")
    monkeypatch.setattr(scratch, "MEMORY_BYTES", 0)
    monkeypatch.setattr(files, "CHUNK_ROWS", 2000)
    assert bought(tmp_path / "orders.parquet") == expected


def test_what_is_not_a_source_is_named():
    with pytest.raises(DataError, match=r"no file 'nowhere.csv'"):
        read_orders("nowhere.csv")
    with pytest.raises(UsageError, match="Cannot read a dict"):
        read_orders({"customer": []})


def test_sqlite_is_read_and_never_written(bought, tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("create table sales (customer, product, date)")
        connection.execute("insert into sales values (1, '007', '2025-01-06'), ('b', 5, 20250107)")
    query = "select * from sales where date not like '%:x'"
    expected = [("1", "007", "2025-01-06", 1), ("b", "5", "2025-01-07", 1)]
    assert bought(f"sqlite:///{path}", query=query) == bought(path, query=query) == expected
    with pytest.raises(DataError, match="readonly"):
        read_orders(path, query="delete from sales returning *")
    with pytest.raises(UsageError, match="--query"):
        read_orders(path)
    with pytest.raises(DataError, match="unable to open"):
        read_orders(f"sqlite:///{tmp_path}/typo.db", query=query)
    assert not Path(tmp_path, "typo.db").exists()


def test_postgresql_is_streamed_and_never_written(postgres_url, bought, monkeypatch):
    url = make_url(postgres_url).set(drivername="postgresql").render_as_string(hide_password=False)
    with psycopg.connect(url) as connection:
        connection.execute(
            """create table sales as select md5('a')::uuid as customer, n::numeric(9, 2) as sku,
            timestamptz '2025-02-01 03:40Z' as created_at, 1.250 as quantity
            from generate_series(1, 500) n"""
        )
    monkeypatch.setattr(databases, "ROWS", 100)
    query = "select * from sales where customer::text like '0cc%';"
    rows = bought(url, query=query, timezone="America/New_York")
    assert len(rows) == 500
    assert rows[0] == ("0cc175b9-c0f1-b6a8-31c3-99e269772661", "1", "2025-01-31", 1.25)

    # Only a streamed query can have delivered rows before it fails.
    delivered, column = [], databases._column
    monkeypatch.setattr(databases, "_column", lambda cells: delivered.append(1) or column(cells))
    with pytest.raises(DataError, match="division by zero"):
        read_orders(url, query="select *, 1 / (450 - sku) as x from sales")
    assert delivered
    with pytest.raises(DataError, match="Could not read"):
        read_orders(url, query="select 1; delete from sales")
    assert len(bought(url, query=query)) == 500


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "x/hunter2", "x%40hunter2"])
def test_a_password_is_never_shown(postgres_url, password):
    url = make_url(postgres_url)
    with pytest.raises(BuyAgainError) as refusal:
        address = f"postgres://{url.username}:{password}@{url.host}:{url.port}/{url.database}"
        read_orders(address, query="select 1")
    assert "hunter2" not in str(refusal.value)
