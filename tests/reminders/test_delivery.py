"""Kills and races, in real processes."""

import csv
import itertools
import multiprocessing
import os
import signal
import sys

import pytest
import sqlalchemy as sa

import buyagain
from buyagain.errors import StorageError
from buyagain.reminders import Policy, formats, remind
from buyagain.state import open_state, store, tables
from tests.coffee_shop import day

# Forking saves each of many processes from importing and loading again.
processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def rows_in(path):
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
    return [(row["customer"], row["id"]) for row in rows]


def run_until_killed(model, out, step):
    """Die just before the given commit or change to a file: between any two lasting effects."""
    steps = itertools.count()

    def count(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    changes = {"os.mkdir", "os.rename", "os.rmdir", "tempfile.mkstemp"}
    sys.addaudithook(lambda event, _: event in changes and count())
    sa.event.listen(sa.Engine, "commit", count)
    remind(model, out, at=day(0))


def start_afresh(model):
    with open_state(model.path, model.database) as state, state.writing() as connection:
        for table in (tables.reminders, tables.reminder_days):
            connection.execute(table.delete())


@pytest.mark.parametrize("next_run", [0, 1], ids=["same day", "next day"])
def test_a_kill_at_any_point_neither_loses_nor_doubles_a_reminder(
    folder, database, tmp_path, next_run, monkeypatch
):
    monkeypatch.setattr(store, "ROWS_PER_BATCH", 20)  # so that recording takes several commits
    model, lists = buyagain.load(folder, database), tmp_path / "lists"
    lists.mkdir()
    first, second = lists / "first.csv", lists / "second.csv"
    remind(model, first, at=day(0))
    remind(model, second, at=day(next_run))
    today, in_all = rows_in(first), dict(rows_in(first) + rows_in(second))
    assert len(today) > 20
    seen = set()

    for step in itertools.count():
        start_afresh(model)
        first.unlink(missing_ok=True)
        victim = processes.Process(target=run_until_killed, args=(model, first, step))
        victim.start()
        victim.join()
        assert victim.exitcode in (0, -signal.SIGKILL)
        summary = remind(model, second, at=day(next_run))

        assert rows_in(first) in ([], today)
        if next_run == 0:
            assert rows_in(second) == today
        else:
            sent = rows_in(first) + rows_in(second)
            assert sorted(customer for customer, _ in sent) == sorted(in_all)
            assert not summary.carried_over or set(today) <= set(sent)
        assert set(lists.iterdir()) <= {first, second}
        seen.add((first.exists(), summary.is_rerun or summary.carried_over > 0))
        if victim.exitcode == 0:
            break
    # Killed before the list was recorded, before it arrived, and after.
    assert len(seen) == 3


def test_runs_started_at_once_write_one_list_and_record_it_once(folder, database, tmp_path):
    model, together = buyagain.load(folder, database), processes.Barrier(3)
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    remind(model, paths[0], at=day(0), dry_run=True)  # compiles, once for all

    def race(number):
        own = buyagain.load(folder, database)  # processes cannot share a connection
        together.wait()
        # Policies that differ would show a second run choosing for itself.
        remind(own, paths[number], Policy(lead_days=number, holdout=0), at=day(0))

    runs = [processes.Process(target=race, args=(number,)) for number in range(3)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()

    assert [run.exitcode for run in runs] == [0, 0, 0]
    assert rows_in(paths[0]) == rows_in(paths[1]) == rows_in(paths[2]) != []
    with open_state(folder, database) as state, state.reading() as connection:
        recorded = connection.execute(sa.select(tables.reminders.c["customer", "id"])).all()
    assert sorted(map(tuple, recorded)) == sorted(rows_in(paths[0]))


def test_a_list_that_could_not_be_written_is_checked_again_the_next_day(
    model, tmp_path, monkeypatch
):
    def disk_full(*_):
        raise StorageError("No space left on device")

    out = tmp_path / "list.csv"
    remind(model, out, Policy(holdout=0), at=day(0), dry_run=True)
    wanted = dict(rows_in(out))
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(formats, "write_table", disk_full)
        remind(model, out, Policy(holdout=0), at=day(0))

    remind(model, out, Policy(holdout=0, limit=1, suppress=["c29"]), at=day(1))

    del wanted["c29"]
    assert dict(rows_in(out)) == wanted
    remind(model, out, Policy(holdout=0, lead_days=0), at=day(2))
    assert [customer for customer, _ in rows_in(out)] == ["c29"]
