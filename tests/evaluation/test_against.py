"""The shop's present system in a backtest, against figures worked by hand."""

import json
import math
from datetime import timedelta

import pyarrow as pa
import pyarrow.csv
import pytest

import buyagain
from buyagain.errors import DataError, UsageError
from tests.shops import on, orders_of

# The last week is days 21 to 27. In it Ann buys tea and jam again, and Bob 007.
SHOP = orders_of(
    {
        ("ann@example.com", "Tea"): [0, 15, 22],
        ("ann@example.com", "Jam"): [0, 27],
        ("ann@example.com", "Mug"): [0, 1, 2],
        ("17", "007"): [3, 16, 21],
        ("17", "Mug"): [3],
        ("cy", "Pot"): [24],
    }
)
SECOND = 1 / math.log2(3)
# Ann is offered Mug, Tea, Jam, and Bob Mug, 007.
BY_HAND = ((SECOND + 1 / 2) / (1 + SECOND) + SECOND) / 2
ANN = "ann@example.com"


@pytest.fixture
def scored(tmp_path):
    def scored(lists, folds=1, **options):
        if isinstance(lists, str):
            (tmp_path / "lists").write_text(lists)
            lists = tmp_path / "lists"
        return buyagain.evaluate(SHOP, models="frequency", folds=folds, against=lists, **options)

    return scored


@pytest.mark.parametrize(
    "lists",
    [
        f"customer,product\n{ANN},Mug\n{ANN},Tea\n{ANN},Jam\n17,Mug\n17,007\n",
        # A title, another case, a spreadsheet's numbers, an empty row, and ranks out of order.
        "Our lists\nE-Mail;SKU;Position\nANN@Example.com;jam;10\n;;\nann@example.com;TEA;9\n"
        "ann@example.com;mug;1\n17.0;7;2\n17.0;Mug;1\n",
        # A tie keeps the file's order, and a duplicate its better place.
        f"customer;product;score\n{ANN};Mug;0,1\n{ANN};Tea;0,5\n{ANN};Jam;0,5\n{ANN};Mug;0,9\n"
        "17;Mug;2\n17;Mug;2\n17;007;1\n",
        f"customer,rec_2,rec_1,rec_3\n{ANN},Tea,Mug,Jam\n17,007,Mug,\n",
        f'customer,recommendations\n{ANN},Mug|Tea|Jam\n17,"Mug, 007"\n',
        '{"customer": "ann@example.com", "products": ["Mug", "Tea", "Jam"]}\n'
        '{"customer": "17", "products": [{"sku": "Mug"}, {"sku": "007"}]}\n',
        # Pot, which they never bought, gives its place back. An unknown product keeps its own.
        {ANN: ["Pot", "Mug", "Tea", "Jam"], 17: ["gone", "007"], "stranger": ["Tea"]},
        pa.table({"sku": ["Mug", "Tea", "Jam", "007"]}),
    ],
)
def test_lists_as_people_save_them(scored, lists):
    assert scored(lists).metrics["present"]["ndcg@3"] == pytest.approx(BY_HAND)


def test_a_customer_without_a_list_is_a_miss_and_the_rest_are_compared_apart(scored):
    found = scored({ANN: ["Tea", "Jam"]})
    ours = (SECOND + 1 / 2) / (1 + SECOND)

    assert found.metrics["present"]["ndcg@3"] == found.metrics["present"]["has_list"] == 0.5
    assert found.difference_where_listed("frequency").mean == pytest.approx(ours - 1)
    assert "no list in 50.0%" in found.verdict()
    assert "present" not in found.ranked


def test_each_week_takes_the_latest_list_that_cannot_have_known_it(scored):
    rows = [(on(14), "Tea"), (on(21), "Mug"), (f"{on(21)} 18:00", "Jam"), (on(22), "Jam")]
    lists = "made_on,customer,product\n" + "".join(f"{day},{ANN},{sku}\n" for day, sku in rows)
    found = scored(lists, folds=3)

    assert [fold.cutoff for fold in found.folds] == [on(14), on(21)]
    assert [fold.mean("present", "precision@1") for fold in found.folds] == [0.5, 0]
    assert not found.against.may_know_future
    assert "last 2 of 3 weeks" in found.against.notes[0]


@pytest.mark.parametrize("stamp", ["1737550800", "2025-01-23T00:00:00Z"])
def test_a_list_from_the_course_of_the_weeks_first_day_is_too_late(scored, stamp):
    with pytest.raises(DataError, match="counts from 2025-01-23"):
        scored(f"customer,product,made_at\n17,007,{stamp}\n", reading={"timezone": "America/Lima"})


def test_lists_without_a_date_are_never_scored_in_silence(scored, caplog):
    lists = {ANN: ["Tea"], "cy": ["Pot"]}

    assert "may have known" in scored(lists).verdict()
    assert f"first ordered on {on(24)}" in caplog.text
    assert "may have known" not in scored(lists, against_date=on(21)).verdict()
    with pytest.raises(DataError, match=f"orders through {on(28)}"):
        scored(lists, against_date=on(22))


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ("customer,colour\n17,red\n", "no column of products"),
        ("customer,product\n", "name no product"),
        ("customer,product\nzed,Tea\n", "No customer of the lists, such as 'zed'"),
        ("customer,product\n17,zed\n", "No product of the lists, such as 'zed'"),
        ("customer,product,rank\n17,Tea,first\n", "Line 2.*'first'"),
        ("customer,product,date\n17,Tea,2025-01-01\n17,Mug,soon\n", "Line 3.*'soon'"),
        ("who,product\n17,Tea\ncy,Tea\n", "no column of customers"),
    ],
)
def test_lists_that_cannot_be_used(scored, lists, message):
    with pytest.raises(DataError, match=message):
        scored(lists)


def test_a_function_sees_only_the_days_before_each_week():
    seen = {}

    def latest_first(purchases, day):
        seen[day] = purchases["date"].max().date()
        return purchases.sort_values("date", ascending=False)

    found = buyagain.evaluate(SHOP.to_pandas(), models="frequency", folds=2, against=latest_first)

    assert seen == {on(21): on(16), on(14): on(3)}
    assert found.folds[1].mean("present", "precision@1") == 1
    with pytest.raises(UsageError, match="returned a NoneType"):
        buyagain.evaluate(SHOP, models="frequency", against=lambda purchases, day: None)


@pytest.mark.parametrize("mode", ["again", "basket"])
def test_the_output_of_recommend_scores_as_its_model_does(run, shop, tmp_path, mode):
    orders, lists = tmp_path / "orders.csv", tmp_path / "lists.csv"
    pyarrow.csv.write_csv(shop.orders(), orders)
    day = max(shop.orders()["date"].to_pylist()) - timedelta(6)
    run("fit", orders, "--out", tmp_path / "m", "--model", "decayed", "--until", day, "--no-due")
    run("recommend", tmp_path / "m", "--mode", mode, "--out", lists)

    asked = "--models", "decayed", "--mode", mode, "--against", lists, "--against-date", day
    models = json.loads(run("evaluate", orders, *asked, "--json").out)["models"]

    assert models["present"]["ndcg@3"] == pytest.approx(models["decayed"]["ndcg@3"])
    assert models["present"]["ndcg@3"] > 0
    assert "gain over present" in run("evaluate", orders, *asked).out
