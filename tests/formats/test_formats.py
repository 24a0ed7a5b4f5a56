"""A model folder and database of every released format open whole."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import fields, replace
from operator import itemgetter
from pathlib import Path

import pytest
import sqlalchemy as sa

import buyagain
from buyagain.errors import UnknownCustomerError
from buyagain.models.registry import MODELS, model_class
from buyagain.state import events, open_state
from buyagain.state.database import PostgreSQL
from buyagain.state.schema import upgrade
from buyagain.statistics.training_data import TrainingData
from buyagain.storage.folder import current_version
from buyagain.stored import declared_keys
from buyagain.timing import Timing, fit_timing
from tests.connect.checks import consents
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


def test_it_gives_the_lists_that_it_gave(kept):
    expected, found = json.loads((kept / "answers.json").read_text()), answers(kept / "model")

    for name in expected.keys() - {"due", "outlook"}:
        then = [{column: row[column] for column in expected[name][0]} for row in found[name]]
        for old, new in zip(expected[name], then, strict=True):
            if "lately" in new.get("reason", "") and "lately" not in old["reason"]:  # as in 1.0
                old["reason"] = re.sub(
                    r"about every [^,]+", new["reason"].split(", ")[1], old["reason"]
                )
        assert then == [pytest.approx(row, abs=1e-3) for row in expected[name]] != []
    facts = itemgetter("customer", "orders", "last_order")
    assert [*map(facts, found["outlook"])] == [*map(facts, expected["outlook"])] != []


def test_format_2_gives_the_due_dates_that_it_gave(tmp_path):
    shutil.unpack_archive(HERE / "2" / "boosted.tar.xz", tmp_path, filter="data")
    expected = json.loads((tmp_path / "answers.json").read_text())["due"]

    assert answers(tmp_path / "model")["due"] == [pytest.approx(row, abs=1e-4) for row in expected]
    assert expected


def test_its_due_dates_are_learned_again_from_its_ledger_and_an_update_stores_them(tmp_path):
    shutil.unpack_archive(HERE / "1" / "bgnbd.tar.xz", tmp_path, filter="data")
    old = buyagain.load(tmp_path / "model")
    learned = fit_timing(TrainingData(old.ledger, old.catalogue, old.day))
    fresh = buyagain.Recommender(replace(old.contents, timing=learned), path=tmp_path / "model")

    assert old.due("C000001", at=TODAY).equals(fresh.due("C000001", at=TODAY))
    buyagain.load(tmp_path / "model").update().save(tmp_path / "model")
    assert isinstance(buyagain.load(tmp_path / "model").contents.timing, Timing)


def test_one_that_was_fitted_without_due_dates_stays_so(tmp_path):
    shutil.unpack_archive(HERE / "1" / "bgnbd.tar.xz", tmp_path, filter="data")
    (path,) = tmp_path.glob(f"model/versions/{current_version(tmp_path / 'model')}/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"timing": None}))

    assert buyagain.load(tmp_path / "model").update().timing is None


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


@pytest.mark.parametrize("updates", [0, 2])
def test_format_1_loses_no_event_and_no_opt_out(tmp_path, database, updates):
    """Ann's 3 had a refund and she opted out; Bo's order was cancelled; Di's 2 had a refund."""
    shutil.unpack_archive(HERE / "1-events.tar.xz", tmp_path, filter="data")
    for _ in range(updates):
        buyagain.load(tmp_path / "model", database).update().save(tmp_path / "model")
    model = buyagain.load(tmp_path / "model", database)

    bought = {who: model.history(who).quantities.tolist() for who in ("ann", "bo", "cy", "di")}
    assert bought == {"ann": [2], "bo": [], "cy": [1, 1], "di": [1]}
    people = model.ledger.shard(0).people
    assert people["email"].to_pylist() == [None, None, None, "di@example.com"]
    assert consents(model) == {"ann": "unsubscribed", "bo": "yes", "cy": "no", "di": "no"}


def test_postgresql_tables_of_release_1_are_upgraded(tmp_path, postgres_url, monkeypatch):
    body = '{"customer":"ann","id":"R1","day":20000,"kind":1,"refers_to":"1","seen":20000}'
    with monkeypatch.context() as then:
        then.setattr("buyagain.state.schema.REVISION", "1")
        with closing(PostgreSQL(sa.make_url(postgres_url))) as old:
            upgrade(old)
            with old.writing() as connection:
                connection.exec_driver_sql(
                    f"INSERT INTO events VALUES ('ann', true, 'R1', 5, '{body}')"
                )

    with open_state(tmp_path, postgres_url) as state, state.reading() as connection:
        assert events.of_order(connection, "1", 0) == state.customer("ann").events != []
