import pytest

import buyagain

ORDERS = """Kunde;product;date;quantity
a;007;01/02/2025;1
a;007;08/02/2025;2,5
b;007;08/02/2025;1
;007;09/02/2025;1
"""
FLAGS = ["--customer-column", "Kunde", "--day-first"]


@pytest.fixture
def orders(tmp_path):
    (path := tmp_path / "orders.csv").write_text(ORDERS)
    return path


def test_it_shows_the_reading_and_writes_the_purchases(run, orders, tmp_path):
    result = run("inspect", orders, *FLAGS, "--out", tmp_path / "out.csv")
    shown = " ".join(result.out.split())
    for fact in (
        "plain orders customer Kunde",
        "4 lines read 3 kept 1 dropped, no customer: line 5",
        "3 purchases of 1 products by 2 customers, from 2025-02-01 to 2025-02-08",
        "33% are repeat purchases",
        "Little to learn from",
    ):
        assert fact in shown
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "customer,product,date,quantity",
        *("a,007,2025-02-01,1", "a,007,2025-02-08,2.5", "b,007,2025-02-08,1"),
    ]


def test_it_writes_amounts_net_of_returns_and_names_what_it_left_out(run, orders, tmp_path):
    orders.write_text(
        "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem price\n"
        "#1,a@x.org,2025-01-06,3,Tea,4.10\n#1,,,1,Mug,ask\n#1,,,1,Tip,2\n"
        "#2,a@x.org,2025-01-09,-1,Tea,4.10\n"
    )
    result = run("inspect", orders, "--out", tmp_path / "out.csv")
    assert "Left out as charges or add-ons: 'Tip' (1 line)" in result.out
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "customer,product,date,quantity,amount",
        *("a@x.org,Mug,2025-01-06,1,", "a@x.org,Tea,2025-01-06,2,8.2"),
    ]


def test_each_catalogue_that_is_given_counts(run, orders, tmp_path):
    (names := tmp_path / "names.csv").write_text("sku,name\n007,Tea\n")
    (variants := tmp_path / "variants.csv").write_text("Variant SKU,Variant ID\n007,401\n")
    flags = "--model", "frequency", "--no-due", "--products", names, "--products", variants
    assert run("fit", orders, *FLAGS, *flags, "--out", tmp_path / "model").code == 0
    (product,) = buyagain.load(tmp_path / "model").catalogue.table.to_pylist()
    assert (product["name"], product["variant_id"]) == ("Tea", "401")


def test_a_doubt_exits_with_2_and_names_the_flag(run, orders):
    result = run("inspect", orders, *FLAGS[:2])
    assert (result.code, result.out) == (2, "")
    assert "--day-first" in result.err


def test_it_says_when_nobody_buys_twice(run, orders):
    assert "Not enough to learn from" in run("inspect", orders, *FLAGS, "--guest", "a").out


def test_it_points_out_an_id_that_guests_seem_to_share(run, orders):
    rows = [f"c{n},x,2025-01-06\n9999,p{n},2025-01-06\n" for n in range(150)]
    orders.write_text("customer,product,date\n" + "".join(rows))
    assert "Customer '9999' made 50%" in run("inspect", orders).out


def test_it_does_not_overwrite_what_it_reads(run, orders):
    assert run("inspect", orders, *FLAGS, "--out", orders).code == 2
    assert orders.read_text() == ORDERS
