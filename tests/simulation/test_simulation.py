import pyarrow as pa
import pytest

from buyagain.errors import UsageError
from buyagain.simulation import simulate
from buyagain.simulation.goods import KINDS


@pytest.fixture(scope="module")
def lines():
    shop = simulate(customers=2000)
    catalogue = shop.catalogue().to_pandas()
    lines = shop.orders().to_pandas(date_as_object=False).merge(catalogue, on="product")
    return lines.sort_values(["customer", "date"])


def test_the_seed_decides_the_shop_and_the_batch_size_does_not():
    shop = simulate(customers=50, seed=3)

    assert pa.concat_tables(shop.batches(customers=7)).equals(simulate(50, seed=3).orders())
    assert not shop.orders().equals(simulate(50, seed=4).orders())


def test_a_grocer_has_about_115_lines_a_customer_and_a_long_tail(lines):
    sales = lines["product"].value_counts()

    assert lines.customer.nunique() == 2000
    assert len(lines) / 2000 == pytest.approx(115, rel=0.07)
    assert not lines.duplicated(["customer", "product", "date"]).any()
    assert (lines.date.max() - lines.date.min()).days == 119
    assert sales.head(len(sales) // 5).sum() > 0.55 * len(lines)


def test_consumables_are_bought_again_and_durables_seldom(lines):
    durables = [name for name, lasts, _ in KINDS if not lasts]
    repeated = lines.groupby(["category", "customer", "product"]).size() > 1
    share = repeated.groupby("category").mean()

    assert share[durables].max() < 0.15 < 0.3 < share["Milk"]


def test_more_packs_last_longer(lines):
    coffee = lines[lines.category == "Coffee"]
    waits = -coffee.groupby("customer").date.diff(-1).dt.days

    assert waits[coffee.quantity >= 2].median() > 1.3 * waits[coffee.quantity == 1].median()


def test_offers_cut_prices_and_some_customers_lapse(lines):
    discount = (lines.amount / lines.quantity / lines.price).round(1)
    silent_days = (lines.date.max() - lines.groupby("customer").date.max()).dt.days

    assert 0.05 < (discount < 0.9).mean() < 0.4
    assert 0.05 < (silent_days > 45).mean() < 0.3


def test_in_a_sparse_shop_most_people_order_once_or_twice():
    orders = simulate(days=365, products=60, sparse=True).orders().to_pandas()

    assert 0.6 < (orders.groupby("customer").date.nunique() <= 2).mean() < 0.9


def test_the_smallest_shop_sells_something_to_everyone():
    assert (
        simulate(customers=3, products=1, days=1).orders()["product"].to_pylist() == ["P00001"] * 3
    )


@pytest.mark.parametrize(
    "setting", [{"customers": 0}, {"products": 10**9}, {"seed": -1}, {"start": "9999-12-01"}]
)
def test_an_impossible_shop_is_refused(setting):
    with pytest.raises(UsageError):
        simulate(**setting)
