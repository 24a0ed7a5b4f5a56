import csv
import io

import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import UnknownProductError


def orders_of(baskets, first=0):
    lines = [
        {"customer": f"c{first + number}", "product": product, "date": "2025-01-01"}
        for number, basket in enumerate(baskets)
        for product in basket.split()
    ]
    return pa.Table.from_pylist(lines)


BASKETS = ["milk"] * 45 + ["milk pasta sauce"] * 3 + ["milk pasta", "caviar pasta"]


def partners(model, *arguments, **options):
    return model.bought_together(*arguments, frame="arrow", **options)["partner"].to_pylist()


def test_partners_obey_the_rules_and_are_never_padded():
    model = buyagain.fit(orders_of(BASKETS), model="frequency")

    assert partners(model, "pasta") == ["sauce", "milk"]
    assert partners(model, "pasta", 1, rules=buyagain.Rules(unavailable=["sauce"])) == ["milk"]
    assert partners(model, ["caviar"]) == []
    assert partners(model, k=1) == ["pasta", "sauce", "pasta"]  # of milk, pasta and sauce
    with pytest.raises(UnknownProductError, match="'rice'"):
        model.bought_together("rice")


def test_stored_partners_survive_new_products(shop, tmp_path):
    model_folder = tmp_path / "model"
    buyagain.fit(shop.orders(), model="boosted", modes="basket", due=False, out=model_folder)
    model = buyagain.load(model_folder)
    before = partners(model, "P00001")
    assert model.contents.together and len(before) == 10

    model.update(orders_of(["A-new-product"])).save(model_folder)
    assert partners(buyagain.load(model_folder), "P00001") == before


def test_the_command_lists_partners(run, tmp_path):
    buyagain.fit(orders_of(BASKETS), model="frequency", out=tmp_path / "model")
    result = run("together", tmp_path / "model", "--product", "pasta", "-k", 1)

    [row] = csv.DictReader(io.StringIO(result.out))
    assert (row["product"], row["rank"], row["partner"]) == ("pasta", "1", "sauce")
    assert float(row["score"]) == pytest.approx(3 / 15**0.5)
    assert run("together", tmp_path / "model", "-k", 0).code == 2
