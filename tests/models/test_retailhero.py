import math

import numpy as np
import pytest

import buyagain
from buyagain.errors import UsageError
from buyagain.similarity import product_map
from buyagain.similarity.matrices import shares
from buyagain.similarity.product_map import ProductMap
from tests.baskets import everything, histories_of

QUICK = {"model": "retailhero", "modes": ["basket"], "due": False, "trees": 20}


@pytest.fixture(scope="module")
def fitted(shop):
    return buyagain.fit(shop.orders(), products=shop.catalogue(), map_products=0, **QUICK)


def test_features_of_a_history_worked_by_hand(fitted):
    model, day = fitted.models["basket"], fitted.day
    products = ["P00001", "P00002", "P00001", "P00003"]
    days = [day - 20, day - 20, day - 14, day - 2]
    history = fitted.history_from(products, days, [2, 1, 3, 1], [4, 5, 6, 9], age=30)
    candidates, features = model.rows(history, fitted.statistics, day, "basket")
    named = dict(zip(model.features("basket"), features, strict=True))

    column = candidates.products.tolist().index(fitted.catalogue.number("P00001"))
    expected = {
        "times_bought": 2, "share_of_baskets": 2 / 3, "share_of_purchases": 0.5, "quantity": 5,
        "times_per_log_baskets": 2 / (1 + math.log(3)), "days_since": 14, "visits_since": 1,
        "mean_interval": 6, "visits": 3, "products": 3, "basket_size": 4 / 3, "largest_basket": 2,
        "visit_interval": 9, "longest_absence": 12, "total_spend": 24, "basket_spend": 8,
        "days_since_visit": 2, "age": 30, "cosine_2_rank": 1,
    }  # fmt: skip
    assert {name: named[name][column] for name in expected} == pytest.approx(expected)
    assert np.isnan(named["times_bought"]).sum() == len(candidates.products) - 3

    sources = model.sources(history, fitted.statistics)
    assert set(candidates.products) == {p for source in sources.values() for p in source.products}
    by_rank = np.argsort(named["tfidf_100_rank"])[: len(sources["tfidf_100"].products)]
    assert candidates.products[by_rank].tolist() == sources["tfidf_100"].products.tolist()


def test_it_beats_own_history_then_popular():
    shop = buyagain.simulate(customers=1500, products=300, days=100, seed=2)
    result = buyagain.evaluate(
        shop.orders(), models="retailhero", mode="basket", folds=1, map_products=0, trees=40,
        objective="binary", learning_rate=0.1,
    )  # fmt: skip
    assert result.difference("retailhero", "frequency").low > 0


def test_the_objective_reaches_lightgbm(shop, fitted):
    other = buyagain.fit(shop.orders(), map_products=0, objective="rank_xendcg", **QUICK)

    assert "objective=lambdarank" in fitted.models["basket"].forest.text
    assert "objective=rank_xendcg" in other.models["basket"].forest.text
    with pytest.raises(UsageError, match="no objective 'mse'"):
        buyagain.fit(shop.orders(), objective="mse", **QUICK)


def test_without_the_umap_extra_it_says_what_it_leaves_out(shop, monkeypatch, caplog):
    monkeypatch.setattr(product_map, "find_spec", lambda name: None)
    model = buyagain.fit(shop.orders(), **QUICK).models["basket"]

    assert model.trained and "map_distance" not in model.features("basket")
    assert caplog.text.count('pip install ".[umap]"') == 1


def test_the_map_separates_two_kinds_of_buyer():
    pytest.importorskip("umap")
    random = np.random.default_rng(0)
    customers = [[random.choice(20, 6, replace=False) + 20 * (n % 2)] for n in range(200)]
    fitted = ProductMap.fit(histories_of(customers), 41)
    pairs = histories_of([[[0, 1, 40], [0]], [[40]]]).pairs
    values = fitted.features(pairs, shares(pairs), *everything(2, 41)).reshape(-1, 2, 41)
    named = dict(zip(product_map.FEATURES, values, strict=True))

    distances = named["map_distance"]
    assert distances[0, :20].max() < distances[0, 20:40].min()
    assert named["map_customer_x"][0, 0] == pytest.approx(
        np.dot([2 / 3, 1 / 3], fitted.points[:2, 0])
    )
    assert np.isnan(distances[0, 40]) and np.isnan(distances[1]).all()


def test_a_model_with_a_map_answers_alike_after_saving(shop, tmp_path):
    pytest.importorskip("umap")
    fitted = buyagain.fit(shop.orders(), out=tmp_path / "model", **QUICK)
    lists = [
        m.recommend(mode="basket", frame="arrow") for m in (fitted, buyagain.load(fitted.path))
    ]

    assert "map_distance" in fitted.models["basket"].forest.text
    assert lists[0] == lists[1]
