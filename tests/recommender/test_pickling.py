"""Pickles and copies of a Recommender, and what a notebook shows."""

import copy
import pickle
import shutil

import joblib
import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import UnknownCustomerError
from buyagain.state import DatabaseUnavailableError, open_state
from tests.browser import HOSTILE
from tests.shops import fitted, listed, orders_of

ANN = "ann@example.com"
SHOP = {(ANN, "tea"): [0, 9], (ANN, "mug"): [1], ("bob", "tea"): [4, 11], ("bob", "jam"): [5]}


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def customers(model):
    return set(model.recommend()["customer"].to_pylist())


@pytest.mark.parametrize("twin_of", [through_pickle, copy.deepcopy])
def test_a_twin_of_a_used_model_answers_alike_and_stands_alone(model_folder, twin_of):
    model = buyagain.load(model_folder)
    expected = [model.recommend(mode="basket"), model.due(), model.bought_together()]
    twin = twin_of(model)

    assert [twin.recommend(mode="basket"), twin.due(), twin.bought_together()] == expected
    twin.update(orders_of({("new", "tea"): [0]}))
    assert twin.ledger.line_count == model.ledger.line_count + 1


def test_joblib_workers_answer_and_return_models():
    model = fitted(SHOP, "mpg")
    jobs = [joblib.delayed(model.recommend)(ANN), joblib.delayed(model.forget)("bob")]
    lists, without_bob = joblib.Parallel(2, max_nbytes=0)(jobs)

    assert lists == model.recommend(ANN)
    assert customers(without_bob) == {ANN}


def test_it_follows_the_live_database_without_its_password(tmp_path, postgres_url, monkeypatch):
    model = fitted(SHOP, out=tmp_path / "m", database=postgres_url)
    pickled, password = pickle.dumps(model), postgres_url.split(":")[2].partition("@")[0]
    with open_state(tmp_path / "m", postgres_url) as state:
        state.hide(ANN, "tea")
        assert state.secret("forgotten") not in pickled

    assert password.encode() not in pickled + pickle.dumps(fitted(SHOP, database=postgres_url))
    assert listed(copy.deepcopy(model), ANN) == ["mug"]
    with pytest.raises(DatabaseUnavailableError, match="BUYAGAIN_DATABASE"):
        pickle.loads(pickled).recommend(ANN)
    monkeypatch.setenv("BUYAGAIN_DATABASE", postgres_url)
    assert listed(pickle.loads(pickled), ANN) == ["mug"]


def test_an_erasure_reaches_pickles_from_before_and_after(tmp_path, caplog):
    model = fitted(SHOP, out=tmp_path / "m")
    before = pickle.dumps(model)
    buyagain.load(tmp_path / "m").forget(ANN)

    assert ANN.encode() in before
    assert ANN.encode() not in pickle.dumps(model)
    with pytest.raises(UnknownCustomerError):
        pickle.loads(before).recommend(ANN)
    pickle.loads(before).save(tmp_path / "elsewhere")
    assert customers(buyagain.load(tmp_path / "elsewhere").update(orders_of(SHOP))) == {"bob"}
    shutil.rmtree(tmp_path / "m")
    assert customers(pickle.loads(before)) == {ANN, "bob"}
    assert "still holds anyone who was forgotten" in caplog.text


def test_an_erasure_in_memory_lasts_though_the_pickle_does_not_name_them(tmp_path, caplog):
    pickled = pickle.dumps(fitted(SHOP).forget(ANN))
    fitted(SHOP, out=tmp_path / "m")

    assert ANN.encode() not in pickled
    assert customers(pickle.loads(pickled).update(orders_of(SHOP))) == {"bob"}
    assert customers(pickle.loads(pickled).save(tmp_path / "m")) == {"bob"}
    assert "buyagain forget" not in caplog.text
    pickle.loads(pickled).save(tmp_path / "new")
    assert "buyagain forget" in caplog.text


def test_a_notebook_shows_tables_with_users_text_as_text(browser):
    products = pa.table({"product": ["tea"], "name": [HOSTILE]})
    model = fitted(SHOP, products=products)
    against = {ANN: ["tea", HOSTILE]}
    backtest = buyagain.evaluate(orders_of(SHOP), models="decayed", folds=1, against=against)
    page = browser.new_page()
    page.set_content(model._repr_html_() + through_pickle(backtest)._repr_html_())
    rows = [row.split("\t") for row in page.locator("tr").all_inner_texts()]

    assert ["tea", HOSTILE, "2", "2", "4"] in rows
    assert ["Mode again", "frequency"] in rows
    assert ["present", "0.500"] in [row[:2] for row in rows]
    assert page.locator("img").count() == 0
    assert ANN not in page.content()
    page.close()
