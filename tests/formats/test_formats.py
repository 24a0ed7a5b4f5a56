"""A model folder and database of every released format open whole."""

import json
import shutil
from pathlib import Path

import pytest

import buyagain
from buyagain.errors import UnknownCustomerError
from buyagain.storage.version import FORMAT
from tests.formats.make import REMIND, TODAY, answers


@pytest.fixture(params=range(1, FORMAT + 1))
def kept(request, tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / str(request.param), tmp_path / "kept"))


def test_it_gives_the_answers_that_it_gave(kept):
    expected, found = json.loads((kept / "answers.json").read_text()), answers(kept / "model")

    for name, rows in expected.items():
        assert rows
        then = [{column: row[column] for column in rows[0]} for row in found[name]]
        assert then == [pytest.approx(row, abs=1e-3) for row in rows]


def test_it_remembers_its_reminders_and_its_experiment(kept, run):
    def ids(text):
        return [row.split(",")[0] for row in text.splitlines()[1:]]

    again = run("remind", kept / "model", *REMIND, "--min-probability", 0)
    assert ids(again.out) == ids((kept / "reminders.csv").read_text()) != []
    report = run("experiment", "report", kept / "model", "launch", "--at", TODAY, "--json")
    assert sum(json.loads(report.out)[arm]["views"] for arm in ("control", "treatment")) == 1


def test_it_takes_an_update_and_keeps_the_forgotten_out(kept):
    later = buyagain.simulate(customers=30, products=40, days=95, seed=9).orders()
    buyagain.load(kept / "model").update(later).save(kept / "model")
    model = buyagain.load(kept / "model")

    assert model.recommend("newcomer")["product"].to_pylist() == ["P00002"]
    with pytest.raises(UnknownCustomerError):
        model.recommend("C000003")
