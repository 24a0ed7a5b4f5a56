"""The report opens with what `products` and `customers` answer."""

import re

import pytest
from playwright.sync_api import expect

import buyagain


def numbers(locator):
    texts = locator.all_inner_texts()
    return [float(re.match(r"[\d,.]+", text.strip())[0].replace(",", "")) for text in texts]


@pytest.fixture(scope="module")
def web_shop():
    return buyagain.simulate(customers=400, days=500, web_shop=True)


def test_the_page_opens_with_the_tables_totals_in_money(opened, web_shop):
    orders, given = web_shop.orders(), {"promotions": web_shop.promotions()}
    model = buyagain.fit(orders, model="frequency", **given)
    customers, products = model.customers(frame="pandas"), model.products(frame="pandas")
    stages = customers["stage"].value_counts()

    page = opened(buyagain.evaluate(orders, models="frequency", **given))

    totals = [
        customers["expected_spend"].sum(),
        products["expected_revenue"].sum(),
        stages["due"],
        customers["value_at_risk"].sum(),
    ]
    assert numbers(page.locator(".tiles dd")) == pytest.approx(totals, rel=0.005)
    expect(page.locator(".tiles")).to_be_in_viewport(ratio=1)
    assert sorted(numbers(page.locator("#customers .bar"))) == sorted(stages)
    spent = sum(numbers(page.locator("#customers td.wide")))
    assert spent == pytest.approx(sum(orders["amount"].to_pylist()), abs=3)
    top, row = (
        products.loc[products["expected_revenue"].idxmax()],
        page.locator("#products tbody tr").first,
    )
    expect(row.locator("th")).to_contain_text(top["product"])
    shown = numbers(row.locator("td"))
    assert shown[:3] == list(top[["repeat_buyers", "cycle_days", "remind_after_days"]])
    assert not any(customer in page.content() for customer in customers["customer"])


def test_without_amounts_it_counts_orders_and_units(opened, web_shop):
    orders = web_shop.orders().drop_columns("amount")

    page = opened(buyagain.evaluate(orders, models="frequency"))

    expect(page.locator(".tiles")).to_contain_text("orders expected from existing customers")
    answers = "".join(page.locator(".tiles, #customers, #products").all_inner_texts())
    assert not re.search("spen[dt]|revenue", answers, re.IGNORECASE)
