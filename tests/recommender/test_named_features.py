"""Further columns of the customer list and the catalogue, from reading them to erasing them."""

import logging
import math
import pickle
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import buyagain
from benchmarks.named_features import segmented_shop
from buyagain.errors import DataError, UsageError
from buyagain.features.columns import CustomerColumn, Groups, product_families
from buyagain.features.family import Candidates, FeatureInputs, featurize
from tests.service.running import serving
from tests.shops import fitted, histories_of, on, orders_of, scores

ORDERS, CUSTOMERS, CATALOGUE = segmented_shop(1_500)
SMALL = orders_of({("ann", "tea"): [0, 9], ("bob", "tea"): [4]})


def listing(**segments):
    return pa.table({"customer": list(segments), "segment": list(segments.values())})


@pytest.fixture(scope="module")
def _folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features") / "model"
    asked = {"model": "logistic", "due": False, "features": ["Segment", "scent"]}
    buyagain.fit([ORDERS, CUSTOMERS], products=CATALOGUE, out=folder, **asked)
    return folder


@pytest.fixture
def folder(_folder, tmp_path):
    return shutil.copytree(_folder, tmp_path / "model")


def test_a_telling_segment_helps():
    def ndcg(features):
        found = buyagain.evaluate(
            [ORDERS, CUSTOMERS], models="logistic", folds=2, features=features
        )
        return found.metrics["logistic"]["ndcg@3"]

    assert ndcg("segment") > ndcg(None) + 0.03


def test_a_groups_lifts_by_hand():
    past = histories_of(*[{0: [0, 10]}] * 10, *[{0: [0, 40], 1: [0]}] * 10, *[{0: [0]}] * 5)
    past.attributes = {"segment": np.array(["A", "a "] * 5 + ["b"] * 10 + ["rare"] * 5, object)}
    column = CustomerColumn.fit("segment", past, 2)

    assert column.groups.values == {"a": 0, "b": 1}
    # Of 35 pairs, group a has 10 and product 0 has 25. Of those, 20 repeat, typically in 20 days.
    expected = [math.log(15 / (10 * 25 / 35 + 5)), math.log(15 / 13), 10 * math.log(10 / 20) / 15]
    assert column.lifts[:, 0, 0] == pytest.approx(expected)
    assert not column.lifts[:, -1].any()


def test_many_numbers_are_cut_into_ranges():
    groups = Groups.fit(map(str, range(81)), at_least=10)

    assert groups.of(["-3", "10,5", "79.5", "heavy", None]).tolist() == [0, 1, 7, -1, -1]


def test_a_catalogue_columns_features_by_hand():
    products = pa.table({"sku": list("abcd"), "Vendor": ["X", "x", "Y", None]})
    shop = {("ann", "a"): [0, 5], ("ann", "c"): [9], ("bob", "b"): [9], ("bob", "d"): [9]}
    model = fitted(shop, products=products, features="vendor")
    candidates = Candidates(np.array([0, 3]), np.array([1, 2, 3]), np.array([-1, 1, -1]))
    inputs = FeatureInputs(model.history("ann"), model.statistics, model.day, candidates)
    b, c, d = featurize(product_families(["brand"]), inputs).features.T

    # Two of Ann's three purchases are of X, and three of the shop's five.
    assert b[:3] == pytest.approx([2 / 4, math.log(3 / (3 * 3 / 5 + 1)), 5])
    assert c[0] == 0
    assert np.isnan(d).all()


def test_they_last_through_update_refit_and_pickle(folder, run, tmp_path):
    before = scores(buyagain.load(folder), "c0", mode="basket")
    pyarrow.csv.write_csv(listing(c0="another"), tmp_path / "customers.csv")

    assert run("update", folder, tmp_path / "customers.csv").code == 0
    assert scores(buyagain.load(folder), "c0", mode="basket") != before
    model = buyagain.load(folder).update(CUSTOMERS)
    assert scores(pickle.loads(pickle.dumps(model)), "c0", mode="basket") == before
    model.save(folder)
    assert run("fit", "--out", folder, "--model", "logistic", "--no-due").code == 0
    assert scores(buyagain.load(folder), "c0", mode="basket") == before
    assert run("fit", "--out", folder, "--model", "decayed", "--no-due", "--features", "").code == 0
    assert "hotel" not in str(buyagain.load(folder).ledger.contacts.to_pydict())


def test_live_and_posted_histories_get_the_stored_customers_answer(folder):
    day, listed = on(179), listing(stored="cafe", live="CAFE", netted="cafe")
    orders = orders_of({("stored", "p01"): [179]})
    model = buyagain.load(folder).update([orders, listed]).save(folder)
    expected, line = scores(model, "stored", mode="basket"), {"product": "p01", "date": str(day)}

    with serving(folder, "--at", str(on(180))) as server:

        def ask(**body):
            answer = server.client.post("/v1/recommendations", json={"mode": "basket", **body})
            rows = answer.json().get("recommendations")
            return {row["product"]: row["score"] for row in rows} if rows else answer.status_code

        for order, customer in [("1", "live"), ("2", "netted"), ("2", "netted")]:
            server.order(order, customer, "p01", date=str(day))
        assert ask(customer="live") == ask(customer="netted") == expected
        assert ask(history=[line], attributes={"Segment": "cafe"}) == expected
        assert ask(history=[line]) == ask(history=[line], attributes={"segment": "new"}) != expected
        assert ask(history=[line], attributes={"segmnet": "cafe"}) == 400

    everyone = buyagain.load(folder).recommend(mode="basket").to_pylist()
    assert {r["product"]: r["score"] for r in everyone if r["customer"] == "live"} == expected
    stranger = [orders_of({("zed", "p01"): [179]}), listing(zed="cafe")]
    assert scores(model, "zed", history=stranger, mode="basket") == expected


def test_forget_erases_the_values_and_unnamed_columns_are_never_stored(tmp_path, caplog):
    listed = listing(ann="anns-own-value", bob="b").append_column(
        "street", [["Elm Row", "Elm Row"]]
    )

    def stored():
        return b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    model = buyagain.fit([SMALL, listed], model="logistic", features="segment", out=tmp_path / "m")
    assert b"anns-own-value" in stored()
    assert b"Elm Row" not in stored()
    assert "No value of 'segment' is shared by 10" in caplog.text
    model.forget("ann").update(listed).save(tmp_path / "m")
    assert b"anns-own-value" not in stored() + pickle.dumps(model)


def test_what_goes_unused_is_named_and_changes_no_answer(caplog):
    caplog.set_level(logging.INFO, "buyagain")
    asked = {"model": "logistic", "due": False, "modes": ["again"]}
    model = buyagain.fit([ORDERS, CUSTOMERS], products=CATALOGUE, **asked)

    assert "Not used: Segment, lot." in caplog.text
    assert "the catalogue's columns: scent, shelf." in caplog.text
    assert model.recommend() == buyagain.fit(ORDERS, **asked).recommend()
    buyagain.fit(SMALL, products=CATALOGUE, features=["scent"], due=False)
    assert "scent go unused by decayed" in caplog.text


def test_mistakes():
    with pytest.raises(UsageError, match=r"'sent' is no column.*scent, shelf"):
        buyagain.fit(SMALL, products=CATALOGUE, features=["sent"])
    with pytest.raises(DataError, match="no column for the product"):
        buyagain.read_orders(SMALL, SMALL.rename_columns(["customer", "what", "when"]))


def test_the_settings_file_names_them_in_shopifys_exports(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(orders_of({("ann@example.com", "T2"): [0, 9]}), "orders.csv")
    files = {
        "customers.csv": "Customer ID,First Name,Email,Accepts Email Marketing,"
        "Default Address Country Code\n'17,Ann,Ann@example.com,yes,NO\n",
        "products.csv": "Handle,Title,Tags,Option1 Value,Variant SKU\n"
        "tea,Tea,green,S,T1\ntea,,,L,T2\n",
        "buyagain.toml": 'features = ["Default Address Country Code", "Tags"]\nmodel = "decayed"',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = run("fit", "orders.csv", "customers.csv", "--products", "products.csv", "--out", "m")

    assert result.code == 0, result.err
    model = buyagain.load("m")
    assert model.history("ann@example.com").attributes == {"default_address_country_code": ["NO"]}
    assert model.catalogue.values("tags") == ["green", "green"]
