"""Orders that are not one row a line: baskets in a cell, undated later lines, and two tables."""

import gzip

import pandas as pd
import pytest

import buyagain
from buyagain.errors import DataError
from buyagain.ingest import read_orders


def baskets(*cells, month=1):
    dates = [f"2025-{month:02}-{n + 1:02}" for n in range(len(cells))]
    return pd.DataFrame({"customer": "a", "date": dates, "product": cells})


@pytest.mark.parametrize(
    "cells",
    [
        ["2x Rye Loaf ($9); 1x Bun, seeded ($3)", "1x Rye Loaf ($9)"],
        ["2 × Rye Loaf, 1 × Bun, seeded", "1 × Rye Loaf"],
        ["2 x Rye Loaf - 9,00 €\n1 x Bun, seeded - 3,00 €", "1 x Rye Loaf - 9,00 €"],
        ["Rye Loaf x2 | Bun, seeded x1", "Rye Loaf x1"],
        ["Rye Loaf × 2, Bun, seeded × 1", "Rye Loaf × 1"],
        ["Rye Loaf (2); Bun, seeded (1)", "Rye Loaf (1)"],
        ["Rye Loaf (Qty: 2), Bun, seeded (Qty: 1)", "Rye Loaf (Qty: 1)"],
        ["2xRye Loaf and 1xBun, seeded", "1xRye Loaf"],
        ["Rye Loaf:2|Bun, seeded:1", "Rye Loaf:1"],
        [
            "Rye Loaf (Amount: 9 USD, Quantity: 2)\nBun, seeded (Quantity: 1)\nTotal: 21",
            "Rye Loaf (1)",
        ],
        ['[{"sku": "Rye Loaf", "quantity": 2}, {"name": "Bun, seeded"}]', '[{"sku": "Rye Loaf"}]'],
        ["2 Rye Loaf; 1 Bun, seeded", "1 Rye Loaf"],
        ["Rye Loaf; Rye Loaf; Bun, seeded", "Rye Loaf"],
        ["Rye Loaf x2; Bun, seeded", "Rye Loaf"],
        ['["Rye Loaf", "Rye Loaf", "Bun, seeded"]', '["Rye Loaf"]'],
    ],
)
def test_a_basket_in_one_cell(bought, cells):
    assert bought(baskets(*cells)) == [
        ("a", "Bun, seeded", "2025-01-01", 1),
        ("a", "Rye Loaf", "2025-01-01", 2),
        ("a", "Rye Loaf", "2025-01-02", 1),
    ]
    assert "several products" in bought.report.summary()


@pytest.mark.parametrize(
    "names",
    [
        ["6 x Cola", "12 x Eggs", "2 x 4 Plank"],
        ["Cat food 12 x 85", "Socks x3", "Batteries (4)"],
        ["Tea, green", "Tea, black", "Tea"],
        ["3 Bean Salad", "7 Up"],
        ["Salt, Pepper", "Salt", "Pepper", "Oil", "Rice", "Tea"],
        ["[1] Tea", "[2] Mug [large]"],
    ],
)
def test_names_that_only_look_like_baskets(bought, names):
    assert {row[1] for row in bought(baskets(*names))} == set(names)


def test_a_list_that_cannot_be_told_from_a_name_is_pointed_out(bought):
    frame = baskets("Tea | Mug", "Pot | Cup")
    assert len(bought(frame)) == 2
    assert "several products in a cell. If so, add --item-separator" in bought.report.summary()
    assert len(bought(frame, item_separator="|")) == 4
    assert len(bought(baskets("1x Tea; 2x Mug"), item_separator="")) == 1


@pytest.mark.parametrize(("written", "teas"), [("2", 1), ("4; 1", 4)])
def test_a_baskets_quantity_is_its_total_or_a_list(bought, written, teas):
    rows = bought(baskets("Tea; Mug", "Tea").assign(quantity=[written, "3"]))
    assert [(row[1], row[3]) for row in rows] == [("Mug", 1), ("Tea", teas), ("Tea", 3)]


def test_an_orders_amount_is_not_given_to_each_item(bought):
    bought(baskets("1x Tea; 2x Mug", "2x Tea").assign(amount=[20, 8]))
    assert bought.orders.lines.table()["amount"].drop_null().to_pylist() == [8]


def test_an_update_remembers_that_cells_are_baskets():
    model = buyagain.fit(baskets("1x Tea; 2x Mug"), model="frequency")
    later = model.read(baskets("3x Tea", month=2)).purchases("arrow")
    assert later.select(["product", "quantity"]).to_pylist() == [{"product": "Tea", "quantity": 3}]
    plain = model.read(baskets("Tea", month=2).assign(quantity=4)).purchases("arrow")
    assert plain["quantity"].to_pylist() == [4]


def test_an_update_does_not_take_a_known_product_for_a_basket():
    model = buyagain.fit(baskets("1 x Sampler", "Tea", "Mug"), model="frequency")
    later = model.read(baskets("1 x Sampler", month=2)).purchases("arrow")
    assert later["product"].to_pylist() == ["1 x Sampler"]


@pytest.mark.parametrize(
    "text",
    [
        "order,customer,date,product\n1,a,2025-01-06,x\n,a,,y\n,a,,z\n2,b,2025-01-07,x\n,b,,y\n",
        "customer,date,product\na,2025-01-06,x\n,,y\n,,\n,,z\nb,2025-01-07,x\n,,y\n",
    ],
)
def test_later_lines_take_the_date_above(write, bought, small_chunks, text):
    for source in (write(text), pd.read_csv(write(text))):
        found = [customer + product + day[-2:] for customer, product, day, _ in bought(source)]
        assert found == ["ax06", "ay06", "az06", "bx07", "by07"]


ORDERS = "id,order_number,customer_id,created_at,status,total\n"
ORDERS += "1,2,ann,2025-01-06,paid,99\n2,3,bo,2025-01-07,paid,99\n3,4,bo,2025-01-08,cancelled,99\n"
LINES = "id,order_id,sku,name,quantity,price\n7,1,T,Tea,2,4\n8,1,M,Mug,1,8\n9,2,T,Tea,1,4\n"
LINES += "10,3,M,Mug,1,8\n"
JOINED = [
    ("ann", "M", "2025-01-06", 1),
    ("ann", "T", "2025-01-06", 2),
    ("bo", "T", "2025-01-07", 1),
]


def test_orders_and_their_lines_are_joined_in_either_order(write, bought, small_chunks):
    paths = [write(gzip.compress(ORDERS.encode()), "a.csv.gz"), write(LINES, "b.csv")]
    assert bought(paths) == bought(paths[::-1]) == JOINED
    assert sorted(bought.orders.lines.table()["amount"].to_pylist()) == [4, 8, 8, 8]
    assert bought(pd.read_csv(paths[0]), pd.read_csv(paths[1], dtype={"order_id": float})) == JOINED


def test_the_other_tables_of_a_database_dump_are_not_joined(write, bought, tmp_path):
    write(ORDERS, "orders.csv")
    write(LINES, "order_items.csv")
    write("id,email,created_at\n1,x@x.org,2020-01-01\n", "customers.csv")
    write("order_id,customer_id,date\n1,zed,2025-03-01\n", "payments.csv")
    write("order_id,product_id,stars\n1,Z,5\n", "reviews.csv")
    assert bought(tmp_path) == JOINED
    assert bought.report.summary().count("Skipped") == 2
    assert "as a list of customers" in bought.report.summary()


def test_an_orders_description_is_not_its_product_where_it_has_lines(write, bought, tmp_path):
    orders = write("order_id,customer,date,description\n1,ann,2025-01-06,ring twice\n")
    assert bought(orders)[0][1] == "ring twice"
    write("order_id,sku\n1,T\n", "lines.csv")
    assert bought(tmp_path) == [("ann", "T", "2025-01-06", 1)]


def test_the_sheets_of_a_workbook_are_joined_by_named_columns(bought, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "shop.xlsx") as book:
        pd.DataFrame({"Nr": [1], "Wer": ["ann"], "Datum": ["2025-01-06"]}).to_excel(
            book, sheet_name="A", index=False
        )
        pd.DataFrame({"Nr": [1, 1], "Artikel": ["x", "y"]}).to_excel(
            book, sheet_name="B", index=False
        )
    assert len(bought(path, order_column="Nr", customer_column="Wer")) == 2


@pytest.mark.parametrize(
    ("more_orders", "more_lines", "message"),
    [
        ("", "11,5,T,Tea,1,4\n", r"order not found on line 6 \('5'\). Export the orders and"),
        ("1,9,cy,2025-01-09,paid,1\n", "", "Order '1' of .* has several customers"),
    ],
)
def test_a_join_that_would_lose_or_mix_up_lines_is_refused(write, more_orders, more_lines, message):
    with pytest.raises(DataError, match=message):
        read_orders(write(ORDERS + more_orders), write(LINES + more_lines, "lines.csv"))


def test_lines_alone_are_refused_with_the_way_out(write):
    with pytest.raises(DataError, match="second table, give both, with the --order-column"):
        read_orders(write(LINES))
