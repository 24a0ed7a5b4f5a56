"""A shop of long cycles and one-time buyers, under default settings."""

from datetime import timedelta

import pandas as pd
import pytest

from buyagain.reminders import LeftOut
from tests.timing.shops import TODAY, bought, buyers, due_in_days, fitted, reminded

LASTS = {"magnesium": 30, "zinc": 60, "cream": 96, "oil": 180, "mug": 0}
CATALOGUE = pd.DataFrame(
    {"product": list(LASTS), "category": ["Supplements", "Supplements", "Skin", "Skin", "Gifts"]}
)
PEOPLE = [
    *bought("new", "cream", [5]), *bought("new", "oil", [5]),
    *bought("cream, 11 days left", "cream", [85]), *bought("cream, 16 days left", "cream", [80]),
    *bought("oil, 5 days left", "oil", [175]),
    *bought("tried zinc", "magnesium", range(25, 200, 30)), *bought("tried zinc", "zinc", [7]),
    *bought("mug", "mug", [1095]), *bought("mug", "oil", [1000]),
    *bought("two mugs", "mug", [50, 400]),
    *bought("subscriber", "magnesium", range(25, 240, 30), subscription=True),
    *bought("by hand", "magnesium", range(55, 240, 30), subscription=True),
    *bought("by hand", "magnesium", [25]),
    *bought("topped up", "magnesium", range(29, 240, 30), subscription=True),
    *bought("topped up", "magnesium", [27]),
    *bought("faster", "magnesium", [3, 10, 17, 24, 80, 140, 200]),
]  # fmt: skip
LINES = [*PEOPLE, *(line for name, days in LASTS.items() for line in buyers(name, days, 150))]


@pytest.fixture(scope="module")
def model():
    return fitted(LINES, products=CATALOGUE)


@pytest.fixture(scope="module")
def due(model):
    return due_in_days(model)


@pytest.fixture(scope="module")
def listed(model, tmp_path_factory):
    return reminded(model, tmp_path_factory.mktemp("lists") / "today.csv")[0]


@pytest.mark.parametrize("product", ["cream", "oil"])
def test_the_default_horizon_follows_the_cycle(due, product):
    row, left = due.loc["new", product], LASTS[product] - 5

    assert row.due_date == pytest.approx(left, abs=4)
    assert left / 2 < row.due_from < left < row.due_to


def test_first_time_buyers_of_long_packs_are_reminded_an_eighth_of_a_cycle_ahead(listed):
    assert listed["cream, 11 days left"] == {"cream"}
    assert listed["oil, 5 days left"] == {"oil"}
    assert not {"cream, 16 days left", "new"} & listed.keys()


def test_their_lapse_risk_looks_past_their_stock(model):
    """Seven in ten never come back, however much they have left."""
    risks = model.outlook(["new", "cream, 16 days left"], at=TODAY).lapse_risk

    assert risks.tolist() == pytest.approx([0.7, 0.7], abs=0.12)


def test_everyone_who_is_due_is_listed_or_counted(model, due, tmp_path):
    last = pd.DataFrame(LINES).groupby([0, 1])[2].max().map(lambda day: (day - TODAY).days)
    is_due = (due.runs_out <= 7) & (last.to_numpy() + due.runs_out <= 0)
    customers = len(is_due[is_due].index.unique("customer"))
    lenient, strict = (
        reminded(model, tmp_path / "list.csv", lead_days=7, min_probability=least)[1]
        for least in (None, 0.5)
    )

    for summary in lenient, strict:
        assert summary.listed + summary.left_out.total() == customers
    dropped = strict.left_out[LeftOut.UNLIKELY] - lenient.left_out[LeftOut.UNLIKELY]
    assert dropped == lenient.listed - strict.listed > 0


def test_categories_do_not_put_off_another_product(due):
    without = due_in_days(fitted(LINES))

    assert due.runs_out["tried zinc", "magnesium"] == pytest.approx(5, abs=1)
    assert without.runs_out["tried zinc", "magnesium"] == pytest.approx(5, abs=1)


def test_what_nobody_buys_twice_leaves_the_shelf(model, listed):
    def shelf(model, customer):
        return set(model.recommend(customer, at=TODAY)["product"])

    assert shelf(model, "mug") == {"oil"}
    assert shelf(model, "two mugs") == {"mug"}
    assert not any("mug" in products for products in listed.values())
    assert shelf(fitted(LINES, due=False, threshold=0), "mug") == {"mug", "oil"}
    # Ten buyers are no ample evidence.
    assert "mug" in shelf(fitted(PEOPLE + buyers("mug", 0, 10), due=False), "mug")


def test_a_subscription_bars_reminders_only_while_it_runs(listed):
    assert listed["by hand"] == {"magnesium"}
    assert not {"subscriber", "topped up"} & listed.keys()


def test_a_reason_gives_the_recent_rhythm_where_it_differs(due):
    reasons = due.reason.xs("magnesium", level="product")

    assert reasons["faster"] == "bought 7 times, lately about every 7 days, last 3 days ago"
    assert reasons["tried zinc"] == "bought 6 times, about every 30 days, last 25 days ago"


def test_later_purchases_do_not_shape_an_earlier_days_curve(model):
    """The backtests read earlier days from whole histories."""
    histories, day = model.ledger.shard(0).histories, model.day - 100
    past = model.timing.of(histories.before(day), model.statistics).on(day)
    whole = model.timing.of(histories, model.statistics)
    series = whole.customers.purchases
    (rows,) = ((series.days < day) & (series.reorder_days >= day)).nonzero()

    assert len(rows) > 500
    assert (whole.as_of(rows, 0 * rows + day).by_day(60) == past.by_day(60)).all()


def test_an_answer_for_an_earlier_day_is_that_of_a_fit_that_never_saw_the_rest():
    cutoff, sale = TODAY - timedelta(60), [TODAY - timedelta(30)]
    blind = fitted([line for line in LINES if line[2] < cutoff], until=cutoff, promotions=sale)
    exposed = fitted(LINES[::-1], until=cutoff, promotions=sale)

    assert len(blind.due()) > 500
    assert exposed.due().equals(blind.due()) and exposed.outlook().equals(blind.outlook())
