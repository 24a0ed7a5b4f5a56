"""The public object."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import DataError, UnknownCustomerError, UsageError
from tests.shops import fitted, listed, on, orders_of

SHOP = {("007", "00417"): [0, 29, 58, 88, 116], ("007", "mug"): [142], ("bob", "tea"): [140, 141]}


def test_each_recommendation_has_a_name_and_a_reason_that_can_be_checked():
    model = fitted(SHOP, products=pa.table({"product": ["00417"], "name": ["Filters"]}))

    assert model.recommend("007", mode="basket").drop_columns("score").to_pydict() == {
        "customer": ["007"] * 3,
        "rank": [1, 2, 3],
        "product": ["00417", "mug", "tea"],
        "name": ["Filters", None, None],
        "reason": [
            "bought 5 times, about every 29 days, last 27 days ago",
            "bought once, 1 day ago",
            "new to this customer, bought 2 times in the shop's last 28 days",
        ],
    }
    answer = model.answer(model.history("bob"), model.day)
    assert [row.reason for row in answer] == ["bought 2 times, about every day, last 2 days ago"]


@pytest.mark.parametrize(
    ("convert", "kind"),
    [(pa.Table.to_pandas, pd.DataFrame), (pl.from_arrow, pl.DataFrame), (pa.table, pa.Table)],
)
def test_the_kind_of_frame_that_goes_in_comes_out(convert, kind):
    lists = buyagain.fit(convert(orders_of(SHOP)), model="frequency").recommend("007")

    assert isinstance(lists, kind)
    assert pa.table(lists)["product"].to_pylist() == ["00417", "mug"]


def test_a_history_is_answered_for_its_own_customers_alone():
    history = orders_of({("stranger", "tea"): [100], ("stranger", "unheard of"): [101]})

    assert fitted(SHOP).recommend(history=history).select(["customer", "product"]).to_pylist() == [
        {"customer": "stranger", "product": "tea"}
    ]


def test_a_day_before_the_newest_order_is_refused():
    model = fitted(SHOP)

    assert listed(model, "007", at=on(142)) == ["00417"]
    with pytest.raises(UsageError, match="--until 2025-05-22"):
        model.recommend(at=on(141))


def test_an_update_applies_new_skus_to_old_orders():
    model = fitted(SHOP)
    model.update(model.read(orders_of({("007", "F-2"): [150]}), {"sku_map": {"00417": "F-2"}}))
    model.update(orders_of({("007", "00417"): [160]}))

    best = model.answer(model.history("007"), model.day)[0]
    assert (best.product, best.times_bought) == ("F-2", 7)


def test_a_model_for_one_mode_says_so_when_asked_for_the_other():
    with pytest.raises(UsageError, match="not fitted for mode discover"):
        fitted(SHOP, modes=["again"]).recommend(mode="discover")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fitted(SHOP).recommend("nobody"), UnknownCustomerError, "'nobody'"),
        (lambda: fitted(SHOP).recommend(k=0), UsageError, "k is 0"),
        (lambda: fitted(SHOP).recommend(mode="next"), UsageError, "again, basket, discover"),
        (lambda: fitted(SHOP).recommend(model="als"), UsageError, "not in this folder"),
        (lambda: fitted(SHOP, "magic"), UsageError, "no model 'magic'"),
        (lambda: fitted(SHOP, tau=3), UsageError, "no setting 'tau'"),
        (lambda: fitted(SHOP, threshold="high"), UsageError, "threshold is 'high'"),
        (lambda: fitted(SHOP, until=on(0)), DataError, "the first is on 2025-01-01"),
        (lambda: fitted(SHOP, until="yesterday"), UsageError, "YYYY-MM-DD"),
    ],
)
def test_mistakes_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
