"""Promises that every model keeps, in every mode."""

import copy
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import buyagain
from buyagain.models.registry import AUTO, MODELS, model_class
from buyagain.settings import MODES
from tests.shops import by_customer, on, orders_of, split

NAMES = [AUTO, *MODELS]
CUTOFF = on(70)
SHOP = buyagain.simulate(customers=60, products=80, days=90, seed=5)
EARLY, LATE = split(SHOP.orders(), CUTOFF)
# The recipe's map of products takes a minute to compile, so one test of its own covers it.
SETTINGS = {"retailhero": {"trees": 10, "map_products": 0}, "boosted": {"trees": 10}}

pytestmark = pytest.mark.parametrize("name", NAMES)


def fit(name, orders, **more):
    settings = SETTINGS.get(name, {})
    return buyagain.fit(
        orders, products=SHOP.catalogue(), model=name, due=False, **settings, **more
    )


@cache
def model(name):
    return fit(name, EARLY)


def lists(recommender, **asked):
    found = [by_customer(recommender.recommend(mode=mode, k=8, **asked)) for mode in MODES]
    assert all(len(table) for table in found)
    return found


def test_lists_are_ranked_and_fit_their_mode(name):
    bought = set(zip(EARLY["customer"].to_pylist(), EARLY["product"].to_pylist(), strict=True))
    for mode, table in zip(MODES, lists(model(name)), strict=True):
        assert np.isfinite(table["score"].to_numpy()).all()
        for customer, own in groupby(table.to_pylist(), lambda row: row["customer"]):
            rows = list(own)
            assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
            assert rows == sorted(rows, key=lambda row: (-row["score"], row["product"]))
            assert len({row["product"] for row in rows}) == len(rows)
            assert len(rows) == 8 or mode == "again"
            past = {(customer, row["product"]) in bought for row in rows}
            assert mode == "basket" or past == {mode == "again"}


def test_orders_on_or_after_the_cutoff_change_nothing(name):
    newcomer = LATE[:1].set_column(1, "product", pa.array(["A-NEW-ONE"], LATE["product"].type))
    exposed = fit(name, pa.concat_tables([EARLY, LATE, newcomer]), until=CUTOFF)

    assert lists(exposed) == lists(model(name))


def test_row_order_shards_and_threads_change_nothing(name, monkeypatch):
    expected = lists(model(name))
    monkeypatch.setattr("buyagain.ledger.ids.LINES_PER_SHARD", 1_000)
    monkeypatch.setenv("BUYAGAIN_THREADS", "3")
    shuffled = fit(name, EARLY.take(np.random.default_rng(0).permutation(len(EARLY))))

    assert len(shuffled.ledger) > 1
    assert lists(shuffled) == expected


def test_saving_and_loading_changes_nothing(name, tmp_path):
    copy.copy(model(name)).save(tmp_path / "model")

    assert lists(buyagain.load(tmp_path / "model")) == lists(model(name))


def test_fit_then_update_gives_the_statistics_of_one_fit(name):
    updated = copy.copy(model(name)).update(LATE)
    whole = fit("frequency" if name == AUTO or model_class(name).learns else name, SHOP.orders())

    assert updated.day == whole.day
    assert np.array_equal(updated.statistics.sums, whole.statistics.sums)
    once = lists(updated)
    assert lists(updated.update(LATE)) == once
    if name != AUTO and not model_class(name).learns:
        assert once == lists(whole)


def test_fitted_parts_follow_their_products_when_an_update_renumbers_them(name):
    unsold = pa.table({"product": ["A-FIRST", "P00040-B"]})
    updated = copy.copy(model(name)).update(products=unsold)

    assert updated.catalogue.number("P00001") == 1
    assert lists(updated) == lists(model(name))


def test_a_history_passed_in_gives_the_stored_answer(name):
    own = SHOP.orders().filter(pc.field("customer") == "C000007")

    assert lists(model(name), history=own, at=CUTOFF) == lists(model(name), customers="C000007")


def test_one_customer_alone_gets_their_part_of_everyones_lists(name):
    alone, everyone = lists(model(name), customers="C000031"), lists(model(name))

    assert alone == [table.filter(pc.field("customer") == "C000031") for table in everyone]


def test_an_empty_history_gets_what_sells_now(name):
    recommender = model(name)
    nobody, best = recommender.history_from([], []), recommender.statistics.bestsellers[:5]

    assert recommender.answer(nobody, recommender.day, "again") == []
    for mode in ("basket", "discover"):
        assert recommender.rank(nobody, recommender.day, mode, 5).products.tolist() == best.tolist()


def test_again_leaves_out_what_was_bought_today(name):
    recommender, today = model(name), model(name).day
    history = recommender.history_from(
        ["P00001", "P00002", "P00002"], [today - 9, today - 9, today]
    )

    assert [row.product for row in recommender.answer(history, today)] == ["P00001"]


AWKWARD = {
    "one buyer": {("a", "x"): [0, 10, 25]},
    "identical intervals": {(c, "x"): range(0, 70, 7) for c in "abcde"},
    "ten orders": {("a", "x"): [0, 9, 20, 21], ("b", "x"): [3, 4], ("c", "z"): [1, 8, 30, 31]},
    "no repeats": {(c, p): [n] for n, (c, p) in enumerate(zip("aabbc", "xyxzy", strict=True))},
    "one day": {("a", "x"): [0], ("b", "y"): [0]},
}  # fmt: skip


@pytest.mark.parametrize("shop", AWKWARD)
def test_awkward_shops_get_finite_answers(name, shop, caplog):
    recommender = buyagain.fit(orders_of(AWKWARD[shop]), model=name, **SETTINGS.get(name, {}))

    assert len(recommender.recommend(mode="basket"))
    for mode in MODES:
        assert np.isfinite(recommender.recommend(mode=mode)["score"].to_numpy()).all()
    assert ("no repeats" in caplog.text) == (shop in ("no repeats", "one day"))
