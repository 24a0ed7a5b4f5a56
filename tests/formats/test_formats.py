"""A model folder and database of every released format open whole."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import buyagain
from buyagain.errors import UnknownCustomerError
from buyagain.models.registry import MODELS, model_class
from buyagain.stored import declared_keys
from tests.formats.make import LEARNING, REMIND, TODAY, answers

HERE = Path(__file__).parent


@pytest.fixture(
    params=sorted(HERE.glob("*/*.tar.xz")), ids=lambda path: str(path.relative_to(HERE))
)
def kept(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def test_every_model_that_learns_is_kept():
    learning = {name for name in MODELS if model_class(name).learns}
    assert learning == LEARNING.keys() == {p.name.split(".")[0] for p in HERE.glob("1/*.tar.xz")}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_declares_the_stored_name_of_each_fitted_part(name):
    kind = model_class(name)
    assert {field.name for field in fields(kind) if not field.init} == declared_keys(kind).keys()


def test_sums_stored_with_other_columns_are_added_up_again(model_folder):
    expected, version = buyagain.load(model_folder).statistics.sums, model_folder / "versions" / "1"
    manifest = json.loads((version / "manifest.json").read_text())
    manifest["sum_columns"][5], manifest["product_sums"] = "sales_3_days", None
    (version / "manifest.json").write_text(json.dumps(manifest))

    assert (buyagain.load(model_folder).statistics.sums == expected).all()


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
