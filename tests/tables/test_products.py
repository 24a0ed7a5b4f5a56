import csv
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import buyagain
from buyagain.errors import UsageError
from buyagain.reminders import Policy, remind
from buyagain.state import open_state
from tests.coffee_shop import TODAY, day, fitted, orders_of, regulars


def products(model, **options):
    return {row["product"]: row for row in model.products(frame="arrow", **options).to_pylist()}


def test_counts_cycles_and_units_are_those_worked_out_by_hand(model):
    found = products(model, within=30)
    coffee, filters, mug = found.values()

    assert list(found) == ["coffee", "filters", "mug"]  # decaf never sold
    assert (coffee["buyers"], coffee["repeat_buyers"], coffee["name"]) == (225, 164, "House blend")
    assert 27 <= coffee["cycle_from"] <= coffee["cycle_days"] == 30 <= coffee["cycle_to"] <= 33
    # Of those who have bought once, only the newcomer may still come back.
    assert 164 / 225 < coffee["repeat_rate"] < 167 / 225
    assert 164 / 225 < coffee["second_order_rate"] < 167 / 225
    assert coffee["expected_units"] == pytest.approx(2 * 121, rel=0.1)
    assert filters["expected_units"] == pytest.approx(60, rel=0.1)
    assert coffee["expected_revenue"] == pytest.approx(5 * coffee["expected_units"], rel=0.01)
    assert (coffee["evidence"], coffee["durable"]) == ("product", False)
    assert (mug["evidence"], mug["durable"], mug["first_orders"]) == ("thin", True, 60)
    assert mug["cycle_days"] is mug["remind_after_days"] is None and mug["expected_units"] < 1


def test_a_longer_window_counts_every_reorder(model):
    units = products(model, within=90)["filters"]["expected_units"]

    assert 2.3 * 60 < units <= 3 * 60


@pytest.mark.parametrize("lead_days", [7, 20])
def test_remind_after_days_is_the_day_on_which_remind_begins(model, tmp_path, lead_days):
    after = products(model, lead_days=lead_days)["coffee"]["remind_after_days"]
    out = tmp_path / "list.csv"
    remind(model, out, Policy(lead_days=lead_days, holdout=0), at=TODAY, dry_run=True)
    listed = {row["customer"] for row in csv.DictReader(out.read_text().splitlines())}

    assert after == {7: 23, 20: 15}[lead_days]
    assert f"c{after - 1}" in listed and f"c{after - 2}" not in listed


def test_the_simulated_shops_cycles_and_next_month():
    shop, cutoff = buyagain.simulate(web_shop=True, customers=5000, days=640), date(2024, 9, 1)
    orders = shop.orders().to_pandas()
    model = buyagain.fit(orders, until=cutoff, model="frequency", modes=["again"])
    table = model.products().set_index("product")

    packs = shop.run_outs().to_pandas().groupby("product").pack_days.first()
    known = table[table.evidence == "product"]
    assert np.median(np.abs(known.cycle_days / packs[known.index] - 1)) < 0.05
    assert set(table.index[table.durable]) == set(packs.index[packs == 0])
    first = orders.groupby(["customer", "product"]).date.transform("min")
    month = orders[(first < cutoff) & orders.date.between(cutoff, cutoff + timedelta(27))]
    assert table.expected_units.sum() == pytest.approx(month.quantity.sum(), rel=0.15)
    # Of a consumable's buyers 37.5% mean to come back, but the latest have had no time to.
    seen, expected = known.repeat_buyers.sum(), (known.repeat_rate * known.buyers).sum()
    assert abs(expected / known.buyers.sum() - 0.375) < abs(seen / known.buyers.sum() - 0.375) / 2


def test_a_planned_sale_brings_the_larger_quantities_of_the_last():
    def units(quantity):
        rows = regulars()
        for row in rows:
            if day(-60) <= row["date"] < day(-45):
                row.update(date=day(-60), quantity=row["quantity"] * quantity)
        sales = pa.table({"start": [day(-60), day(5)], "end": [day(-60), day(5)]})
        model = fitted(rows, None, promotions=sales)
        plain = products(model, within=5)["coffee"]["expected_units"]
        return products(model, within=6)["coffee"]["expected_units"] / plain

    assert units(3) > 1.3 * units(1)


def test_what_is_out_of_stock_has_no_reminder_and_no_units(model):
    with open_state(model.path) as state:
        state.set_stock({"filters": False})

    filters = products(model)["filters"]

    assert (filters["on_sale"], filters["remind_after_days"]) == (False, None)
    assert (filters["expected_units"], filters["cycle_days"]) == (0, 30)
    assert products(model, rules=buyagain.Rules(available=["filters"]))["filters"]["on_sale"]


def test_shards_change_no_digit_of_either_table(monkeypatch):
    orders, tables = buyagain.simulate(customers=80, products=40, days=90).orders(), []
    for lines in 500_000, 500:
        monkeypatch.setattr("buyagain.ledger.ids.LINES_PER_SHARD", lines)
        model = buyagain.fit(orders, model="frequency", modes=["again"])
        tables.append((model.products(), model.customers()))

    assert len(model.ledger) > 2 and tables[0] == tables[1]


def test_without_amounts_money_is_left_empty(tmp_path):
    rows = [{k: v for k, v in row.items() if k != "amount"} for row in regulars()]
    model = fitted(rows, None)

    by_product, by_customer = model.products(), model.customers()

    assert by_product["expected_revenue"].null_count == len(by_product) == 2
    assert by_customer["spent"].null_count == by_customer["expected_spend"].null_count == 120
    assert pc.min(by_customer["expected_orders"]).as_py() > 3


def test_a_shop_of_one_order_gets_thin_rows():
    model = fitted(orders_of("only", 1, times=1), None)

    assert [(row["buyers"], row["evidence"]) for row in model.products().to_pylist()] == [
        (1, "thin")
    ]
    assert model.customers()["stage"].to_pylist() == ["new"]


def test_the_commands_write_to_a_database(model, run, tmp_path):
    for name in "products", "customers":
        done = run(name, model.path, "--out", f"sqlite:///{tmp_path}/shop.db?table={name}")
        assert (done.code, done.out) == (0, "")

    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        cycles = shop.execute("select product, cycle_days from products").fetchall()
        spent = shop.execute("select spent from customers where customer = 'c0'").fetchall()
    assert cycles == [("coffee", 30), ("filters", 30), ("mug", None)] and spent == [(120,)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("products --within 0", "from 1 to"),
        ("products --lead-days 29", "lead-days setting is 29"),
        (f"products --at {day(-30)}", "cannot answer"),
        ("customers --within 366", "from 1 to"),
        ("customers --product tea", "no product 'tea'"),
    ],
)
def test_a_mistake_is_named(model, run, words, message):
    command, *flags = words.split()
    done = run(command, model.path, *flags)

    assert (done.code, done.out) == (2, "") and message in done.err


def test_both_need_due_dates():
    model = buyagain.fit(pa.Table.from_pylist(regulars()), model="frequency", due=False)

    for table in model.products, model.customers:
        with pytest.raises(UsageError, match="without due dates"):
            table()
