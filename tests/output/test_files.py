import csv
import json
import stat
import sys
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buyagain.errors import UsageError
from buyagain.ingest import read_orders
from buyagain.ledger.records import PURCHASES
from buyagain.output.files import check_destination, write_table

AWKWARD = [
    "00417",
    "=1+1",
    "-5",
    "+447000",
    "@a",
    "'=x",
    "'q",
    '="7"',
    'a,"b"',
    "a;=b",
    "1.0",
    "é\nü",
]


def purchases_of(ids):
    rows = [dict(zip(PURCHASES.names, (i, i, date(2025, 1, 6), 1.25), strict=True)) for i in ids]
    return pa.Table.from_pylist(rows, PURCHASES).sort_by("customer")


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".jsonl"])
def test_what_is_written_reads_back(tmp_path, ending):
    table, path = purchases_of(AWKWARD), tmp_path / f"out{ending}"
    assert write_table(table.to_batches(5), PURCHASES, path) == len(AWKWARD)
    assert read_orders(path).purchases() == table
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@settings(max_examples=40)
@given(st.sets(st.text("=+-@'\",;\t 01.aé", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_id_survives_csv_and_none_is_a_formula(tmp_path_factory, ids):
    table, path = purchases_of(ids), tmp_path_factory.mktemp("csv") / "out.csv"
    write_table(table, PURCHASES, path)
    assert read_orders(path).purchases() == table
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.lstrip()[0] in "=+-@" for row in csv.reader(file) for cell in row)


def test_numbers_stay_numbers_and_missing_values_stay_missing(tmp_path, capfd):
    names = pa.array([" =a", None]).dictionary_encode()
    table = pa.table({"name": names, "rank": [1, -2], "score": [-0.5, float("nan")]})
    schema = table.schema.set(0, pa.field("name", pa.string()))
    write_table(table, schema, None)
    assert capfd.readouterr().out == "name,rank,score\n' =a,1,-0.5\n,-2,\n"
    write_table(table, schema, tmp_path / "out.jsonl")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == [
        {"name": " =a", "rank": 1, "score": -0.5},
        {"name": None, "rank": -2, "score": None},
    ]
    write_table([], schema, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet") == schema.empty_table()


def test_a_terminal_gets_a_table_without_markup_or_control_codes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table(purchases_of(["[red]a\x1b]0;b"] * 201).select([0]), pa.schema([PURCHASES[0]]), None)
    shown = capsys.readouterr().out
    assert shown.count("[red]a ]0;b") == 200
    assert "201" in shown


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    def failing():
        yield purchases_of("ab")
        raise KeyboardInterrupt

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), PURCHASES, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xls", ".csv, .parquet, .jsonl"),
        ("no/out.csv", "does not exist"),
        ("in.csv", "being read"),
    ],
)
def test_a_bad_destination_is_refused_early(tmp_path, name, message):
    (tmp_path / "in.csv").touch()
    with pytest.raises(UsageError, match=message):
        check_destination(tmp_path / name, sources=[tmp_path / "in.csv"])
