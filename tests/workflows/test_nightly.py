"""One description of the shop holds for every step, and for every command."""

import ast
import os
from dataclasses import replace
from pathlib import Path

import pytest

import buyagain
from buyagain.recommender import core
from buyagain.recommender.lifecycle import saving
from buyagain.reminders import Policy
from tests.coffee_shop import TODAY, day, orders_of
from tests.service.running import serving
from tests.workflows.conftest import BASE, rows_in, shop_rows, write_orders

PROFILES = '[publish]\nto = "klaviyo"\n'


def a_week_later():
    write_orders(
        [*shop_rows(), *(row for n in range(8) for row in orders_of(f"n{n}", -n, times=1))]
    )
    return day(8)


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_the_refit_keeps_how_the_model_was_made(night, run, engine):
    flags = "--threshold", 0.2, "--lookback-days", 150, "--set", "tau=30", "--mode", "again"
    assert run("fit", "--out", "model", "--model", "decayed", *flags).code == 0

    assert "refit" in night(f'engine = "{engine}"', a_week_later())

    model = buyagain.load("model")
    assert model.contents.fitted_on[0] == model.day
    assert [(mode, one.name, one.tau) for mode, one in model.models.items()] == [
        ("again", "decayed", 30)
    ]
    assert (model.statistics.settings.threshold, model.statistics.settings.lookback_days) == (
        0.2,
        150,
    )


def test_the_file_overrides_how_the_model_was_made(night, run):
    run("fit", "--out", "model", "--model", "decayed", "--set", "tau=30", "--threshold", 0.2)

    night('[fit]\nmodel = "mpg"', a_week_later())

    model = buyagain.load("model")
    assert (model.models["again"].name, model.statistics.settings.threshold) == ("mpg", 0.2)


def test_a_failed_refit_keeps_the_new_orders(night):
    night("[fit]\nset = { colour = 3 }", a_week_later(), fails=["refit"])

    assert buyagain.load("model").ledger.find("n7")


def test_a_night_loads_the_model_once_and_writes_it_once(night, klaviyo, monkeypatch):
    calls = []
    for module, name in (
        (core, "read_version"),
        (saving, "read_version"),
        (saving, "write_version"),
    ):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, f=real, **k: calls.append(f.__name__) or f(*a, **k)
        )

    steps = night(f'[remind]\nsend = "klaviyo"\n{PROFILES}', a_week_later())

    assert list(steps) == ["update", "refit", "remind", "publish"]
    assert calls == ["read_version", "write_version"]


def test_a_night_runs_from_anywhere_without_touching_the_process(
    night, tmp_path, monkeypatch, capfd
):
    (place := tmp_path / "a [shop]").mkdir()
    for name in ("model", "orders.csv", "products.csv"):
        Path(name).rename(place / name)
    (place / "stop.txt").write_text("c27\n")
    settings = BASE.replace("orders.csv", "ord*.csv") + 'suppress = "stop.txt"\nholdout = 0\n'
    (place / "shop.toml").write_text(settings)
    monkeypatch.setattr(os, "chdir", None)

    shop = buyagain.read_settings(place / "shop.toml")
    assert buyagain.nightly(shop, at=TODAY)[1].text.startswith("Reminders for 2025-09-01: 31.")
    changed = replace(shop, remind=replace(shop.remind, out="list.csv", policy=Policy(limit=2)))
    buyagain.nightly(changed, at=TODAY)

    assert len(rows_in("list.csv")) == 2 and capfd.readouterr().out == ""
    monkeypatch.undo()


def test_update_is_a_function_too(night):
    a_week_later()

    assert buyagain.update("model", "orders.csv").day == buyagain.load("model").day
    assert buyagain.load("model").ledger.find("n7")


@pytest.mark.parametrize("by_hand", [False, True])
def test_klaviyo_s_profiles_follow_the_settings_of_remind(night, klaviyo, run, by_hand):
    Path("stop.txt").write_text("c27@example.com\n")
    Path("more.txt").write_text("c26\n")
    remind = '[remind]\nsuppress = "stop.txt"\nlead-days = 0\nexclude = "filters"\n'
    settings = f'{remind}min-probability = 0\nmax-lapse-risk = 1\n{PROFILES}suppress = "more.txt"'
    Path("buyagain.toml").write_text(BASE + settings)

    assert run("publish", "--at", TODAY).code == 0 if by_hand else night()

    due = {who[:-12]: own["buyagain_products_due"] for who, own in klaviyo.profiles.items()}
    assert not due.keys() & {"c26", "c27"}
    assert {who for who, own in due.items() if own} == {"c29", "c59", "c89", "c119", "gone"}
    assert {name for own in due.values() for name in own} == {"House blend"}


def test_a_product_rule_holds_wherever_a_product_is_shown(night, klaviyo, run):
    night(f'exclude-category = ["Beans"]\n[remind]\nsend = "klaviyo"\n{PROFILES}')
    assert klaviyo.received and "House blend" not in str([klaviyo.received, klaviyo.profiles])

    for command in ("recommend", "recommend --mode basket", "due", "customers"):
        printed = run(*command.split()).out
        assert "filters" in printed and "coffee" not in printed
    assert "coffee" not in run("together", "--product", "filters").out
    assert rows_in_text(run("products").out)["coffee"]["on_sale"] == "false"

    with serving("model", "--at", TODAY) as server:
        assert list(server.listed("c28")) == ["filters"]
        assert not server.listed("c28", categories=["beans"])
        basket = {"query_time": "2025-09-01T09:00:00", "transaction_history": []}
        for path, body in (
            ("/recommend", basket),
            ("/v1/widget", {"customer": "c28", "view": 1}),
            ("/v1/due", {"customer": "c28"}),
        ):
            answer = server.client.post(path, json=body).raise_for_status().text
            assert "filters" in answer and "coffee" not in answer


def rows_in_text(text):
    header, *rows = (line.split(",") for line in text.splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.parametrize(
    "command",
    [
        "remind model --lift --send klaviyo",
        "remind model --lift --lead-days 3",
        "remind model --lift --exclude coffee",
        "remind model --plan 10 --limit 5",
        "remind model --plan 10 --since 2025-01-01",
        "remind model --window 7",
        "due model --by-customer --within 7",
        "due model --by-customer --exclude coffee",
        "recommend model --day-first",
        "update model --timezone Europe/Oslo",
        "fit --out model --customer-column who",
        "publish model --to klaviyo -k 3",
        "publish model --to shopify --suppress stop.txt",
        "demo --port 9000",
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(night, run, command):
    flag = [word for word in command.split() if word.startswith("-")][-1]

    done = run(*command.split())

    assert done.code == 2 and f"{flag} has no effect" in done.err


def test_the_plan_and_the_lift_go_to_the_file_that_is_named(night, run):
    night('out = "reminders.csv"\nholdout = 0.5')
    write_orders([*shop_rows(), *orders_of("c27", -5, times=1), *orders_of("c0", -15, times=1)])
    before = Path("reminders.csv").read_text()
    assert run("update").code == run("remind", "--lift").code == 0

    assert run("remind", "--lift", "--out", "lift.csv").code == 0
    assert run("remind", "--plan", 20, "--out", "plan.csv").code == 0

    rate = rows_in_text(Path("lift.csv").read_text())["reorder_rate"]
    assert (int(rate["reminded"]), int(rate["held_out"])) == (len(rows_in()), 32 - len(rows_in()))
    assert len(Path("plan.csv").read_text().splitlines()) == 1 + 5 * 3
    assert Path("reminders.csv").read_text() == before


def test_nothing_outside_the_command_line_names_it():
    source = Path(buyagain.__file__).parent
    files = [f for f in source.rglob("*.py") if "cli" not in f.parts and f.name != "__main__.py"]
    texts = [
        getattr(node, "module", None) or getattr(node, "value", None) or getattr(node, "name", "")
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
    ]

    assert len(files) > 300
    assert not [text for text in texts if isinstance(text, str) and "cli" in text.split(".")]
