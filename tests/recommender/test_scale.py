"""Shards, spills and samples change no result, and extreme shops stay within bounds."""

import zlib
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import buyagain
from buyagain.ledger.scratch import Scratch
from buyagain.ranking.metrics import paired_difference
from buyagain.similarity.cooccurrence import Cooccurrence
from buyagain.similarity.matrices import MAX_BASKET_SIZE, MAX_PER_CUSTOMER
from buyagain.similarity.neighbours import Neighbours
from buyagain.statistics.sums import PURCHASES
from buyagain.statistics.training_data import TrainingData
from tests.shops import START, by_customer, split

PRODUCTS = pa.array([f"X{number:06}" for number in range(60_000)])
BASKET = 5_000
WHALE_LINES = 100_000


def shop_of(model):
    return TrainingData(model.ledger, model.catalogue, model.day)


def test_spilled_shards_answer_as_one_in_memory(shop, monkeypatch, tmp_path):
    orders = shop.orders()
    back = orders.slice(0, 300).set_column(3, "quantity", pa.repeat(-1.0, 300))
    early, late = split(pa.concat_tables([orders, back]), date(2025, 2, 1))
    one = buyagain.fit([early, late], model="mpg")
    spills, spill = [], Scratch.spill
    monkeypatch.setattr(Scratch, "spill", lambda *given: spills.append(1) or spill(*given))
    monkeypatch.setattr("buyagain.ledger.scratch.MEMORY_BYTES", 0)
    monkeypatch.setattr("buyagain.ledger.ids.LINES_PER_SHARD", 2_000)

    many = buyagain.fit([early, late], model="mpg", out=tmp_path / "model")
    grown = buyagain.fit(early, model="mpg", due=False)
    first_count = len(grown.ledger)
    grown.update(late)

    assert len(one.ledger) == 1 < first_count < len(grown.ledger) < len(spills)
    for model in (many, grown, buyagain.load(many.path)):
        assert np.array_equal(model.statistics.sums, one.statistics.sums)
        assert by_customer(model.recommend()) == by_customer(one.recommend())
        assert model.recommend("C000077") == one.recommend("C000077")
    assert many.due().sort_by("customer") == one.due().sort_by("customer")


def test_the_sample_is_bounded_whole_customers_and_the_sums_use_everyone(shop, monkeypatch):
    model = buyagain.fit(shop.orders(), model="frequency", due=False)
    everyone = shop_of(model).sample
    monkeypatch.setattr(
        "buyagain.statistics.training_data.SAMPLE_PURCHASES", len(everyone.days) // 2
    )
    monkeypatch.setattr("buyagain.ledger.ids.LINES_PER_SHARD", 2_000)

    sharded = buyagain.fit(shop.orders(), model="frequency", due=False)
    sample = shop_of(sharded).sample

    assert 0.3 < len(sample.days) / len(everyone.days) < 0.7
    same = everyone.take(np.flatnonzero(np.isin(everyone.keys, sample.keys)))
    assert np.array_equal(sample.days, same.days)
    assert np.array_equal(sample.keys, shop_of(model).sample.keys)
    assert sharded.statistics.column(PURCHASES).sum() == len(everyone.days)


def test_a_ranker_from_half_the_customers_is_as_accurate(monkeypatch):
    orders = buyagain.simulate(customers=1_200, products=300, days=56, seed=3).orders()

    def tested():
        return buyagain.evaluate(orders, models="boosted", folds=1, trees=40).folds[0]

    whole = tested()
    monkeypatch.setattr("buyagain.statistics.training_data.SAMPLE_PURCHASES", len(orders) // 2)
    half = tested()

    losses = whole.values["boosted"]["ndcg@3"] - half.values["boosted"]["ndcg@3"]
    assert losses.any() and paired_difference(losses, whole.customers).low < 0.005
    assert half.mean("boosted", "ndcg@3") > half.mean("frequency", "ndcg@3")


def lines_of(customer, products, days):
    dates = [START + timedelta(day) for day in days.tolist()]
    customers = pa.repeat(customer, len(dates))
    return pa.table({"customer": customers, "product": PRODUCTS.take(products), "date": dates})


@pytest.fixture(scope="module")
def extremes(shop):
    """An ordinary shop with a vast catalogue, one vast history and five vast baskets."""
    random = np.random.default_rng(0)
    whale = lines_of("whale", *random.integers(0, [[20_000], [120]], (2, WHALE_LINES)))
    bulk = [lines_of(f"bulk{n}", np.arange(BASKET), np.full(BASKET, 100 + n)) for n in range(5)]
    return pa.concat_tables([shop.orders(), whale, *bulk], promote_options="default")


@pytest.fixture(scope="module")
def stretched(extremes, shop):
    products = pa.table({"product": PRODUCTS.to_pylist() + shop.catalogue()["product"].to_pylist()})
    return buyagain.fit(extremes, products=products, model="boosted", trees=10)


def test_vast_baskets_and_histories_add_few_pairs(stretched):
    sample, size = shop_of(stretched).sample, len(stretched.catalogue)
    ordinary = size - len(PRODUCTS)

    counts = Cooccurrence.fit(sample, size, min_count=1)
    neighbours = Neighbours.fit(sample, size, neighbours=BASKET)

    # Uncapped, one of the baskets alone would give 25 million of each.
    assert sample.baskets.sizes.max() == BASKET > MAX_BASKET_SIZE
    assert 0 < len(counts.together.columns) <= ordinary**2
    assert 0 < len(neighbours.similar.columns) <= ordinary**2 + 2 * MAX_PER_CUSTOMER**2


def test_vast_histories_get_right_answers(stretched, extremes):
    own = extremes.filter(pc.field("customer") == "whale").to_pylist()
    times = Counter(product for product, _ in {(row["product"], row["date"]) for row in own})

    counted = stretched.recommend("whale", model="frequency", k=20)["product"].to_pylist()

    assert [times[product] for product in counted] == sorted(times.values(), reverse=True)[:20]
    for mode, bought in (("again", {True}), ("basket", {True, False}), ("discover", {False})):
        lists = stretched.recommend(["whale", "bulk0"], mode=mode, k=30)
        products = lists["product"].to_pylist()
        assert len(set(products[:30])) == len(set(products[30:])) == 30
        assert {product in times for product in products[:30]} <= bought
        assert np.isfinite(lists["score"]).all()
    chances = stretched.due("whale")["probability"].to_numpy()
    assert len(chances) == len(times) and ((chances >= 0) & (chances <= 1)).all()


def test_two_threads_may_be_the_first_to_read_a_stored_shard(shop, monkeypatch, tmp_path):
    """They are, whenever an update doubles the shards."""
    buyagain.fit(shop.orders(), model="frequency", due=False, out=tmp_path / "model")
    ledger, crc32, others = buyagain.load(tmp_path / "model").ledger, zlib.crc32, []

    def overtaken(content):
        monkeypatch.setattr(zlib, "crc32", crc32)
        others.append(ledger.table(0))
        return crc32(content)

    monkeypatch.setattr(zlib, "crc32", overtaken)

    assert ledger.table(0)["customer"] == others[0]["customer"]
