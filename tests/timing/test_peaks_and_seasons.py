from datetime import date, timedelta

import numpy as np
import pytest

import buyagain
from buyagain.errors import DataError
from buyagain.ingest.promotions import read_promotions
from tests.timing.shops import TODAY, bought, due_in_days, fitted


def test_first_orders_follow_the_shops_peak_and_later_ones_their_own_schedule():
    """A trial box is followed after 14 days, and from then on each orders every 21 or 35."""
    lines = bought("trial", "box", [4])
    for number in range(240):
        first, gap = 20 + number, (21, 35)[number % 2]
        lines += bought(str(number), "box", [first, *range(first - 14, 0, -gap)])
    due = due_in_days(fitted(lines)).droplevel("product")

    assert due.loc["trial", ["due_from", "due_date", "due_to"]].tolist() == [10, 10, 10]
    # 100 last ordered 106 − 5 × 21 = 1 day ago, and 101 did 107 − 3 × 35 = 2 days ago.
    assert due.due_date[["100", "101"]].tolist() == [20, 33]


def test_the_same_day_of_the_month_is_kept_through_a_short_february():
    lines = [
        (str(number), "box", date(2024 + month // 12, month % 12 + 1, 1 + number % 28), 1, False)
        for number in range(112)
        for month in range(number % 9, 14)
    ]
    due = fitted(lines).due(at="2025-03-01").set_index("customer")

    assert due.due_date[["9", "19"]].dt.date.tolist() == [date(2025, 3, 10), date(2025, 3, 20)]


def predicted_over_observed(orders, first, days, **options):
    end, pair = first + timedelta(days), ["customer", "product"]
    due = buyagain.fit(orders, model="frequency", until=first, **options).due(within=days)
    later = orders[(orders.date >= first) & (orders.date < end)]
    return due.probability.sum() / len(due.merge(later[pair].drop_duplicates()))


def test_two_black_fridays_teach_the_third_and_the_lull_after_it():
    orders = buyagain.simulate(2500, web_shop=True, seed=2).orders().to_pandas()

    for first, days in (date(2025, 11, 1), 30), (date(2025, 12, 1), 31):
        assert predicted_over_observed(orders, first, days) == pytest.approx(1, abs=0.2)


def test_a_calendar_carries_the_effect_of_past_sales_to_a_planned_one(tmp_path):
    """Each day 2% of the customers order, and on a sale's day 10%."""
    random, sales = np.random.default_rng(0), [150, 95, 33]
    chances = np.where(np.isin(range(1, 200), sales), 0.1, 0.02)
    lines = [
        line
        for number in range(800)
        for line in bought(str(number), "tea", 1 + np.flatnonzero(random.random(199) < chances))
    ]
    past = [TODAY - timedelta(ago) for ago in sales]
    model = fitted(lines, promotions=past, out=tmp_path / "model")

    def in_a_week(model):
        return model.due(at=TODAY, within=7, frame="pandas").probability.mean()

    assert in_a_week(model) == pytest.approx(1 - 0.98**7, rel=0.2)
    model.update(promotions=[*past, TODAY + timedelta(3)]).save(tmp_path / "model")
    refit = buyagain.fit(None, model="frequency", out=tmp_path / "model")
    for own in model, refit:
        assert in_a_week(own) == pytest.approx(1 - 0.98**6 * 0.9, rel=0.2)


@pytest.mark.parametrize(
    "text",
    [
        "start,end\n2025-11-28,2025-11-29\n2025-12-13,\n",
        "Sales\n\nName;From;To\nBF;28.11.2025;29.11.2025\n;;\nX;13.12.2025;13.12.2025\n",
        "Date\n11/28/2025\n11/29/2025\n12/13/2025\n",
    ],
)
def test_a_calendar_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "sales.csv").write_text(text)
    days = read_promotions(tmp_path / "sales.csv").astype("datetime64[D]")

    assert days.tolist() == [date(2025, 11, 28), date(2025, 11, 29), date(2025, 12, 13)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,discount\nSale,20\n", "needs a column 'start'"),
        ("start,end\n2025-11-28,2025-11-20\n", "from 2025-11-28 to 2025-11-20"),
        ("start,end\n2025-11-28,2025-11-29\n2025-12-01,soon\n", "'soon'"),
    ],
)
def test_a_bad_calendar_is_refused(tmp_path, text, message):
    (tmp_path / "sales.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_promotions(tmp_path / "sales.csv")
