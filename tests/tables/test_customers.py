import csv

import numpy as np
import pytest

import buyagain
from buyagain.days import to_day
from buyagain.state import Event, Line, erasures, open_state
from buyagain.tables.renewals import _turns
from tests.coffee_shop import TODAY, day, fitted, orders_of, regulars
from tests.live import record


def customers(model, **options):
    return {row["customer"]: row for row in model.customers(frame="arrow", **options).to_pylist()}


def test_each_customer_is_in_the_stage_that_fits(model):
    found = customers(model)
    expected = {
        "newcomer": "new",
        "c10": "on schedule",
        "c21": "on schedule",
        "c22": "due",  # 23 days ago, so a week is left
        "subscriber": "subscribed",
        "cancelled": "slipping",
        "big spender": "slipping",
        "small spender": "lapsed",
        "left3": "lapsed",
        "once0": "lapsed",
    }

    assert {name: found[name]["stage"] for name in expected} == expected
    assert list(found)[:2] == ["big spender", "cancelled"]
    at_risk = [row["value_at_risk"] for row in found.values()]
    assert at_risk[0] > 4 * at_risk[1] > 0 and set(at_risk[2:]) == {None}


def test_the_slipping_list_is_cut_by_value(model, monkeypatch):
    monkeypatch.setattr("buyagain.tables.customers.SLIPPING_AT_LEAST", 1)
    monkeypatch.setattr("buyagain.tables.customers.SLIPPING_SHARE", 0)

    for found in customers(model), customers(model, product="coffee"):
        assert found["big spender"]["stage"] == "slipping"
        assert (found["cancelled"]["stage"], found["cancelled"]["value_at_risk"]) == (
            "lapsed",
            None,
        )


def test_spend_so_far_and_to_come(model):
    found = customers(model, within=90)
    regular = found["c14"]

    assert (regular["orders"], regular["spent"], regular["last_order"]) == (6, 120, day(-15))
    assert regular["next_order"] == day(15)
    assert 2.4 < regular["expected_orders"] <= 3
    assert regular["expected_spend"] == pytest.approx(20 * regular["expected_orders"], rel=0.05)
    assert found["left3"]["expected_spend"] < 1
    for row in model.outlook(frame="arrow").to_pylist():
        own = found[row["customer"]]
        assert (own["lapse_risk"], own["next_order"]) == (row["lapse_risk"], row["next_order"])


def test_one_freak_order_is_not_expected_again():
    freak = orders_of("c1", 17, times=1, amount=10_000.0)
    row = customers(fitted([*regulars(), *freak], None))["c1"]

    assert row["spent"] == 10_060 and row["expected_spend"] / row["expected_orders"] < 60


def test_a_burst_long_ago_is_not_expected_to_resume():
    burst = [r for ago in range(150, 175) for r in orders_of("burst", ago, times=1)]

    assert customers(fitted([*regulars(), *burst], None))["burst"]["expected_orders"] < 1.1


def test_only_steady_buyers_without_one_are_offered_a_subscription():
    erratic = [r for ago in (3, 9, 70, 85, 160) for r in orders_of("erratic", ago, times=1)]
    others = *orders_of("twice", 5, times=2), *orders_of("subscriber", 5, subscription=True)
    found = customers(fitted([*regulars(), *erratic, *others, *orders_of("gone", 300)], None))

    offered = {name for name, row in found.items() if row["offer_subscription"]}
    assert offered == {f"c{n}" for n in range(120)}
    assert (found["c1"]["regular_product"], found["c1"]["regular_days"]) == ("coffee", 30)


def test_a_products_buyers_come_with_dues_own_figures(model, run):
    rows = list(
        csv.DictReader(run("customers", model.path, "--product", "filters").out.splitlines())
    )
    due = {r["customer"]: r for r in model.due().to_pylist() if r["product"] == "filters"}

    chances = [float(row["probability"]) for row in rows]
    assert len(rows) == 60 and chances == sorted(chances, reverse=True)
    assert chances == [due[row["customer"]]["probability"] for row in rows]
    assert [row["due_date"] for row in rows] == [str(due[r["customer"]]["due_date"]) for r in rows]


def test_the_live_database_counts(model):
    with open_state(model.path) as state:
        record(state, [Event("big spender", "new", to_day(TODAY), [Line("coffee", 2, 7.0)])], model)
        erasures.forget(state, ["c0"])
        state.hide("c25", "coffee")
        state.set_stock({"filters": False})

    found = customers(model)

    assert "c0" not in found and model.products()["buyers"][0].as_py() == 224
    assert (found["big spender"]["spent"], found["big spender"]["stage"]) == (307, "on schedule")
    assert (found["c25"]["stage"], found["c25"]["offer_subscription"]) == ("on schedule", False)
    assert set(found) - set(customers(model, product="coffee")) == {"c25"}
    assert customers(model, product="filters") == {}
    back = buyagain.Rules(available=["filters"])
    assert len(customers(model, product="filters", rules=back)) == 59


@pytest.mark.parametrize("spread", [0.05, 0.3, 0.6])
def test_later_purchases_are_counted_as_a_simulation_counts_them(spread):
    gaps = np.random.default_rng(0).lognormal(-(spread**2) / 2, spread, (4000, 30))
    cycles = np.array([0.4, 1.5, 4.5, 9.5])

    simulated = [(gaps.cumsum(axis=1) <= end).sum(axis=1).mean() for end in cycles]

    assert _turns(cycles, np.array(spread)) == pytest.approx(simulated, abs=0.2)
