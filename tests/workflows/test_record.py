"""Lost files and wrong clocks stop the mail, and `resume` starts it without repeats."""

import shlex
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

import buyagain
from buyagain.reminders import Policy, remind
from buyagain.state import open_state, tables
from buyagain.state.events import choose
from tests.coffee_shop import TODAY, day, fitted, orders_of, regulars
from tests.connect.checks import files_with
from tests.workflows.conftest import rows_in, write_orders

LIVE = """max-age-days = 99
[fit]
model = "frequency"
[remind]
holdout = 0
limit = 99
send = "klaviyo"
"""


def lose(how):
    if "folder" in how:
        shutil.rmtree("model")
    for file in Path("model").glob("state.db*"):
        file.unlink()
    if how == "empty":
        Path("model/state.db").touch()
    elif how == "restored":
        shutil.copy("backup/state.db", "model")
    elif how == "restored folder":
        shutil.copytree("backup", "model")
    elif how == "another shop's":
        remind(fitted(regulars(), Path("other")), "other.csv", at=TODAY)
        shutil.copy("other/state.db", "model")


@pytest.mark.parametrize(
    "how", ["deleted", "empty", "restored", "another shop's", "deleted folder", "restored folder"]
)
def test_a_lost_record_stops_everything_until_it_is_given_up(night, klaviyo, run, how):
    night(f'{LIVE}[publish]\nto = "klaviyo"')
    shutil.copytree("model", "backup")
    assert run("forget", "--customer", "c19").code == 0
    with open_state("model") as state:
        choose(state, "c49", False, datetime.now(UTC))
    night(at=day(1))
    before, klaviyo.requests = len(klaviyo.received), []
    lose(how)

    for _ in range(2):
        refused = run("nightly", "--at", day(2))
        assert refused.code == 2 and not klaviyo.requests
    command = shlex.split(refused.out.partition("run: buyagain ")[2].splitlines()[0])
    assert "Reminders go on" in run(*command, "--at", day(2)).err
    assert "nothing to do" in run(*command).err
    for offset in range(2, 6):
        night(at=day(offset))

    mailed = [one["customer"] for one in klaviyo.received]
    assert len(mailed) == len(set(mailed)) == before + 4 * 4 - 2
    assert not {"c19", "c49"} & set(mailed) and not files_with("c19@example.com", "model")


def test_a_restored_database_loses_its_erased_customers_again(night):
    night('out = "reminders.csv"')
    shutil.copytree("model", "backup")
    buyagain.load("model").forget("c27")
    lose("restored")

    buyagain.update("model", "orders.csv")

    assert not files_with("c27@example.com", "model")


def test_a_fresh_checkout_of_the_settings_sends_nothing(
    night, klaviyo, run, monkeypatch, postgres_url
):
    def checkout(name):
        shutil.copy("buyagain.toml", Path(name).mkdir() or name)
        return run("--config", f"{name}/buyagain.toml", "nightly", "--at", TODAY)

    assert run("init", "orders.csv", "--send", "klaviyo", "--live", "--folder", "new").code == 0
    Path("buyagain.toml").write_text(
        Path("buyagain.toml").read_text() + '[fit]\nmodel = "frequency"'
    )
    refused = checkout("runner")
    assert (
        refused.code == 2 and "runner/buyagain.toml resume" in refused.out and not klaviyo.received
    )

    monkeypatch.setenv("BUYAGAIN_DATABASE", postgres_url)
    assert run("nightly", "--at", TODAY).code == 0 and len(klaviyo.received) == 10
    assert checkout("next runner").code == 0 and len(klaviyo.received) == 10


def test_a_lost_postgresql_database_is_noticed(night, klaviyo, run, monkeypatch, postgres_url):
    monkeypatch.setenv("BUYAGAIN_DATABASE", postgres_url)
    night(LIVE)
    buyagain.load("model").forget("c19")
    with open_state("model") as state, state.writing() as connection:
        tables.metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE buyagain_version")

    assert "buyagain resume" in night(at=day(1), fails=["update"])["update"]
    assert run("resume").code == 0
    night(at=day(3))

    assert len({one["customer"] for one in klaviyo.received}) == len(klaviyo.received) == 32 + 11


def test_an_id_depends_on_the_purchase_and_not_on_the_day_or_folder(tmp_path):
    def ids(rows, offset):
        model = fitted(rows, tmp_path / f"model{offset}")
        remind(model, "list.csv", Policy(holdout=0, max_age_days=99), at=day(offset))
        return {customer: row["id"] for customer, row in rows_in("list.csv").items()}

    first, later = ids(regulars(), 0), ids(regulars()[50:] + orders_of("c27", -1, times=1), 3)
    again = ids(regulars() + orders_of("c27", -1, times=1), 27)

    assert first.items() - later.items() == {("c27", first["c27"])}
    assert again["c27"] not in first.values() and len(set(first.values())) == 32


@pytest.mark.parametrize("days", [-18, -2, 18])
def test_a_wrong_clock_moves_no_day_and_mails_nobody(night, klaviyo, days):
    morning = datetime(2025, 9, 1, 12, tzinfo=UTC)
    with time_machine.travel(morning):
        night(LIVE.replace("max-age-days = 99", ""), at=None)

    with time_machine.travel(morning + timedelta(days)):
        said = night(at=None, fails=["remind"])["remind"]

    assert ("Set the clock right" if days < 0 else "newest order") in said
    assert len(klaviyo.received) == 32 and "2025-08-31" in night(at=TODAY)["update"]


def test_a_slow_clock_at_the_first_fit_mails_nobody_in_mid_cycle(night, klaviyo):
    shutil.rmtree("model")

    with time_machine.travel(datetime(2025, 8, 14, 12, tzinfo=UTC)):
        night(LIVE, at=None)

    assert not klaviyo.received


def test_a_slow_clock_loses_no_order(night):
    write_orders([row for n in range(30) for row in orders_of(f"new{n}", -n, times=1)], "new.csv")

    with time_machine.travel(datetime(2025, 9, 2, 12, tzinfo=UTC)):
        model = buyagain.update("model", "new.csv")

    assert model.ledger.find("new29")
