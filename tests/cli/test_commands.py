"""fit, update, recommend and evaluate as a user types them."""

import csv
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import buyagain
from buyagain.storage.folder import current_version
from tests.shops import on, split


@pytest.fixture
def orders(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    early, late = split(shop.orders(), on(100))
    for name, table in {"orders": shop.orders(), "early": early, "late": late}.items():
        pyarrow.csv.write_csv(table, f"{name}.csv")


def test_fit_then_update_lists_what_one_fit_lists(run, orders):
    fitted = run("fit", "early.csv", "--model", "mpg", "--out", "daily")
    run("update", "daily", "late.csv")
    run("update", "daily", "late.csv")
    run("fit", "early.csv", "late.csv", "--model", "mpg", "--out", "whole")
    daily = run("recommend", "daily", "-k", 3)

    assert (fitted.code, fitted.out) == (0, "")
    assert daily.out.startswith("customer,rank,product,score,name,reason")
    assert daily.out == run("recommend", "whole", "-k", 3).out
    assert "Answering for 2025-05-01" in daily.err


def test_auto_says_what_it_chose_for_each_mode(run, orders):
    notes = run("fit", "orders.csv", "--out", "model").err

    assert "Mode again: chose" in notes
    assert "Mode basket: chose" in notes


def test_the_command_line_and_python_give_the_same_lists(run, model_folder, tmp_path):
    rules = ["--exclude", "P00001", "--per-category", 1]
    run("recommend", model_folder, "--mode", "basket", *rules, "--out", tmp_path / "lists.parquet")
    written = pq.read_table(tmp_path / "lists.parquet")

    rules = buyagain.Rules(exclude=["P00001"], per_category=1)
    assert written == buyagain.load(model_folder).recommend(mode="basket", rules=rules)
    assert written.schema.field("customer").type == pa.string()


def test_evaluate_prints_tables_or_json(run, orders):
    asked = "evaluate", "orders.csv", "--models", "mpg,decayed", "--folds", 2, "--set", "tau=50"
    found, tables = json.loads(run(*asked, "--json").out), run(*asked).out

    assert list(found["models"]) == ["mpg", "decayed", "rcp", "frequency"]
    assert [fold["cutoff"] for fold in found["folds"]] == ["2025-04-17", "2025-04-24"]
    assert f"{found['models']['mpg']['ndcg@3']:.3f}" in tables
    assert f"{found['models']['mpg']['lift_over_rcp']['ndcg@3']:+.1%}" in tables
    basket = run("evaluate", "orders.csv", "--mode", "basket", "--models", "logistic", "--folds", 1)
    assert "mnap@30" in basket.out
    assert "neighbours" in basket.out


@pytest.mark.parametrize(
    ("arguments", "content", "words"),
    [
        ("fit bad.csv --out model", "customer,date\nann,2025-01-01\n", "product"),
        ("fit bad.csv --out model", "", "empty"),
        ("update model bad.csv", "customer,product,date\nann,tea,soon\n", "soon"),
        ("fit absent.csv --out model", "", "absent.csv"),
        ("fit orders.csv --model magic --out model", "", "'magic'"),
        ("fit orders.csv --set tau --out model", "", "NAME=VALUE"),
        ("fit orders.csv --out .", "", "not a model folder"),
        ("update . orders.csv", "", "not a model folder"),
        ("recommend model --customer nobody", "", "'nobody'"),
        ("recommend model --at 2020-01-01", "", "--until 2020-01-01"),
        ("recommend model --out lists.doc", "", ".parquet"),
        ("evaluate orders.csv --mode discover", "", "again, basket"),
        ("--config bad.csv recommend", "colour = 'red'", "'colour'"),
        ("--config bad.csv recommend", "not toml", "Cannot read the settings"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_model(
    run, orders, model_folder, tmp_path, arguments, content, words
):
    (tmp_path / "bad.csv").write_text(content)
    result = run(*arguments.split())

    assert (result.code, result.out) == (2, "")
    assert result.err.count("Error: ") == 1
    assert words in result.err
    assert current_version(model_folder) == "1"


def test_settings_come_from_one_file_and_flags_override_them(run, orders, tmp_path):
    (tmp_path / "buyagain.toml").write_text(
        'folder = "shop"\norders = "orders.csv"\n'
        '[fit]\nmodel = "decayed"\ndue = false\nset = { tau = 30 }\n'
        '[recommend]\nk = 2\ncustomer = ["C000001", "C000002"]\n'
    )

    assert run("fit").code == run("update").code == 0
    model = buyagain.load("shop")
    assert (model.models["again"].tau, model.timing, model.version) == (30, None, "2")
    assert len(list(csv.DictReader(run("recommend").out.splitlines()))) == 4
    assert len(list(csv.DictReader(run("recommend", "-k", 1).out.splitlines()))) == 2


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pyarrow", "numba"}),
        (["recommend", "model", "--customer", "C000001"], {"lightgbm", "implicit", "sqlalchemy"}),
    ],
)
def test_quick_commands_load_no_heavy_library(model_folder, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "buyagain", *arguments]
    done = subprocess.run(
        command, cwd=model_folder.parent, capture_output=True, text=True, check=True
    )

    loaded = {
        line.rpartition("|")[2].strip().rpartition(".")[0] for line in done.stderr.splitlines()
    }
    assert "buyagain.cli" in loaded
    assert not loaded & unwanted
