"""Retired products are neither recommended nor mailed, and renamed ones are pointed out."""

import pandas as pd
import pytest

import buyagain
from tests.timing.shops import TODAY, bought, fitted, frame, reminded

PRODUCTS = [f"tea {number}" for number in range(12)]
CATALOGUE = pd.DataFrame({"product": PRODUCTS, "name": [name.title() for name in PRODUCTS]})


def regulars(product, last=0):
    """Thirty people who each buy it monthly, so that it sells daily until `last` days ago."""
    days = [range(ago, 200, 30) for ago in range(1, 31)]
    return [
        line
        for number, own in enumerate(days)
        for line in bought(f"{product}/{number}", product, [ago for ago in own if ago > last])
    ]


LINES = [line for product in PRODUCTS for line in regulars(product)]


def offered(model, tmp_path=None):
    """Return the products that are recommended in any mode, due or mailed."""
    found = [model.recommend(mode=mode, at=TODAY, k=20) for mode in ("again", "basket")]
    products = set(pd.concat(found)["product"])
    if tmp_path:
        assert set(model.due(at=TODAY)["product"]) == products
        assert set().union(*reminded(model, tmp_path / "list.csv")[0].values()) == products
    return products


def test_a_product_whose_sales_have_stopped_is_off_sale_until_it_sells_again(tmp_path):
    model = fitted(LINES + regulars("retired", last=20) + regulars("paused", last=6))

    assert offered(model, tmp_path) == {*PRODUCTS, "paused"}
    model.update(frame(bought("someone", "retired", [1])))
    assert "retired" in offered(model)


def test_a_slow_seller_and_a_closed_shop_have_not_stopped():
    slow = [line for n in range(12) for line in bought(f"s{n}", "slow", [40 + 14 * n])]
    assert "slow" in offered(fitted(LINES + slow, due=False))

    closed = [line for product in PRODUCTS for line in regulars(product, last=30)]
    assert offered(fitted(closed + bought("first back", "tea 0", [1]), due=False)) == {*PRODUCTS}


def test_a_whole_shops_catalogue_retires_what_it_lacks_and_a_partial_one_does_not(tmp_path):
    assert offered(fitted(LINES, products=CATALOGUE[1:]), tmp_path) == {*PRODUCTS[1:]}
    assert offered(fitted(LINES, products=CATALOGUE[:3], due=False)) == {*PRODUCTS}


def test_a_later_catalogue_can_retire_a_product_and_bring_it_back():
    model = fitted(LINES, products=CATALOGUE, due=False)

    assert offered(model.update(products=CATALOGUE[1:]).update()) == {*PRODUCTS[1:]}
    assert offered(model.update(products=CATALOGUE)) == {*PRODUCTS}


@pytest.mark.parametrize(
    ("cells", "is_on_sale"),
    [
        ("TRUE,active,shopify,5,deny", True),
        ("FALSE,active,shopify,5,deny", False),
        ("TRUE,unlisted,shopify,5,deny", False),
        ("TRUE,archived,shopify,5,deny", False),
        ("TRUE,active,shopify,0,deny", False),
        ("TRUE,active,shopify,0,continue", True),
        ("TRUE,active,,0,deny", True),  # its stock is not tracked
    ],
)
def test_shopifys_export_says_what_is_on_sale(tmp_path, cells, is_on_sale):
    rows = [
        "Handle,Title,Variant SKU,Published,Status,Variant Inventory Tracker,"
        "Variant Inventory Qty,Variant Inventory Policy",
        f"a,A,tea 0,{cells}",
        *(f"{name},{name},{name},TRUE,active,shopify,5,deny" for name in PRODUCTS[1:]),
    ]
    (tmp_path / "products.csv").write_text("\n".join(rows))
    model = fitted(LINES, products=tmp_path / "products.csv", due=False)

    assert ("tea 0" in offered(model)) == is_on_sale


def test_a_successor_is_written_as_a_map_that_joins_the_histories(run, tmp_path):
    orders, folder = frame(LINES), tmp_path / "model"
    orders["product_name"] = orders["product"].str.title()
    is_late = pd.to_datetime(orders.date) > pd.Timestamp(TODAY) - pd.Timedelta(days=22)
    orders.loc[is_late & (orders["product"] == "tea 0"), "product"] = "new tea"
    orders.to_csv(tmp_path / "orders.csv", index=False)

    result = run("fit", tmp_path / "orders.csv", "--model", "frequency", "--out", folder)
    suggested = folder / "suggested-sku-map.csv"
    assert f"--sku-map {suggested}" in result.err
    assert pd.read_csv(suggested).to_numpy().tolist() == [["tea 0", "new tea", "Tea 0"]]

    assert run("update", folder, "--sku-map", suggested).code == 0
    (due,) = buyagain.load(folder).due("tea 0/24", at=TODAY).to_pylist()
    assert (due["product"], (due["runs_out"] - TODAY).days) == ("new tea", 5)
    assert not suggested.exists()
