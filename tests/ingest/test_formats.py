"""Each shop's export, from small files with what is particular to it."""

import csv
import json
from datetime import date

import pyarrow.parquet as pq
import pytest
from pyarrow import json as arrow_json

import buyagain
from buyagain.errors import DataError
from buyagain.ingest import read_orders
from buyagain.ingest.customers.identity import customer_id, is_product
from buyagain.ledger.netting import settle
from tests.ingest.conftest import people_of

SHOPIFY_HEADER = (
    "Name,Email,Phone,Financial Status,Created at,Cancelled at,Accepts Marketing,Source,"
    "Lineitem quantity,Lineitem name,Lineitem sku,Lineitem price,Lineitem requires shipping\n"
)
SHOPIFY = """\
#1,Ann@X.org,,paid,2025-01-31 22:40:00 -0500,,yes,web,2,Tea - Green,'007,4.00,true
#1,Ann@X.org,,,2025-01-31 22:40:00 -0500,,,,1,Tip,,2.00,false
#1,,,,,,,,1,Brewing Tips (e-book),,9.00,false
#2,,+1 (555) 010-2030,paid,2025-02-02 10:00,,no,subscription_contract,1,Tea - Green,,4.00,true
#2,,,,2025-02-02 10:00:00 -0500,,,,1,Tea - Green,'007,4.00,true
#3,ann@x.org,,paid,2025-02-03 10:00:00 -0500,2025-02-09 10:00:00 -0500,yes,web,1,Mug,M,8.00,true
#3,ann@x.org,,,2025-02-03 10:00:00 -0500,,,,1,Tea - Green,'007,4.00,true
#4,ann@x.org,,refunded,2025-02-04 10:00:00 -0500,,no,web,1,Mug,M,8.00,true
#4,ann@x.org,,,2025-02-04 10:00:00 -0500,,,,1,Pot,P,20.00,true
#5,,,paid,2025-02-05 10:00:00 -0500,,no,pos,1,Mug,M,8.00,true
"""
SHOPIFY_BOUGHT = [
    ("+15550102030", "007", "2025-02-02", 2),
    ("ann@x.org", "007", "2025-01-31", 2),
    ("ann@x.org", "Brewing Tips (e-book)", "2025-01-31", 1),
]


def test_shopify(write, bought):
    assert bought(write(SHOPIFY_HEADER + SHOPIFY)) == SHOPIFY_BOUGHT
    dropped = {"cancelled or refunded": 4, "not a product": 1, "no customer": 1}
    assert bought.report.dropped == dropped
    lines = bought.orders.lines.table().to_pylist()
    assert [line["order"] for line in lines if line["subscription"]] == ["#2", "#2"]
    assert people_of(bought.orders)["consent"].to_pylist() == [False, False]
    assert "Tip" not in bought.orders.lines.ids("product").to_pylist()


def test_an_order_of_only_a_gift_card_still_withdraws_consent(write, bought):
    export = write(
        "Name,Email,Financial Status,Accepts Marketing,Created at,Lineitem quantity,Lineitem name,"
        "Lineitem sku\n#1,ann@x.org,paid,yes,2025-01-02 10:00:00 -0500,1,Tea,T\n"
        "#2,ann@x.org,paid,no,2025-01-09 10:00:00 -0500,1,Gift Card,G\n"
    )

    assert bought(export) == [("ann@x.org", "T", "2025-01-02", 1)]
    assert (bought.report.kept, bought.report.dropped) == (1, {"not a product": 1})
    assert people_of(bought.orders)["consent"].to_pylist() == [False]
    assert bought.orders.lines.ids("product").to_pylist() == ["T"]


def test_shopify_rows_may_be_reordered_and_cut_anywhere(write, bought, small_chunks):
    rows = SHOPIFY.splitlines(keepends=True)
    assert bought(write(SHOPIFY_HEADER + "".join(rows[1::2] + rows[::2]))) == SHOPIFY_BOUGHT


def test_a_cancelled_order_was_a_purchase_until_it_was_cancelled(write):
    rows = settle(read_orders(write(SHOPIFY_HEADER + SHOPIFY)).lines.table()).to_pylist()
    assert [(row["quantity"], row["known"]) for row in rows if row["product"] == "M"] == [
        (1, None),
        (-1, date(2025, 2, 9)),
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_of_overlapping_exports_the_one_that_reaches_later_wins(write, bought, step):
    def export(name, *orders):
        rows = [f"#{n},a@x.org,,{s},2025-01-0{n},,,,1,{sku},{sku},1,\n" for n, s, sku in orders]
        return write(SHOPIFY_HEADER + "".join(rows), name)

    both = [(2, "paid", "B"), (2, "", "B")]
    early = export("a.csv", (1, "paid", "A"), *both, (2, "", "Removed"), (3, "paid", "C"))
    late = export("b.csv", *both, (3, "refunded", "C"), (4, "paid", "D"))
    rows = bought(*[early, late][::step])
    assert [(row[1], row[3]) for row in rows] == [("A", 1), ("B", 2), ("D", 1)]
    assert bought.report.dropped == {"also in a later source": 4, "cancelled or refunded": 1}


def test_a_blank_sku_is_found_among_products_already_known(write, bought):
    known = read_orders(write(SHOPIFY_HEADER + SHOPIFY)).products
    later = write(SHOPIFY_HEADER + "#9,a@x.org,,paid,2025-03-01,,,,1,Tea - Green,,4,\n")
    assert bought(later, known_products=known)[0][1] == "007"


def test_woocommerce_without_skus_and_with_order_cells_on_first_rows_only(write, bought):
    text = """Order Number,Order Status,Order Date,Email (Billing),SKU,Item Name,Quantity (- Refund)
1,Completed,2025-01-06 10:00,a@x.org,,Tea - Green,2
,,,,,Mug,0
,,,,,Pot,1
2,wc-failed,2025-01-07 10:00,a@x.org,,Tea - Green,1
,,,,,Pot,1
"""
    assert [(row[1], row[3]) for row in bought(write(text))] == [("Pot", 1), ("Tea - Green", 2)]


def test_a_square_refund_finds_its_payment_even_in_another_file(write, bought):
    header = "Date,Item,Qty,Price Point Name,SKU,Net Sales,Payment ID,Event Type,Customer ID\n"
    sales = """2025-01-06,Tea,3.0,Green,,$12.00,P1,Payment,C1
2025-01-06,Custom Amount,1.0,,,$5.00,P1,Payment,C1
2025-01-10,Tea,1.0,Green,,$4.00,P2,Payment,C1
2025-01-10,Mug,1.0,Regular,,$8.00,P2,Payment,C1
"""
    refund = "2025-02-01,Tea,-1.0,Green,,-$4.00,P1,Refund,\n"
    assert bought(write(header + sales), write(header + refund, "february.csv")) == [
        ("C1", "Mug", "2025-01-10", 1),
        ("C1", "Tea - Green", "2025-01-06", 2),
        ("C1", "Tea - Green", "2025-01-10", 1),
    ]


def test_bigcommerce(write, bought):
    line = "Product ID: 1, Product Qty: {}, Product SKU: {}, Product Name: {}, Product Weight: 1"
    packed = f"{line.format(2, 'T', 'Tea, green | loose')}|{line.format(1, '', 'Mug')}"
    text = "Order ID,Customer ID,Customer Email,Order Date,Order Status,Product Details\n"
    text += f'1,0,a@x.org,06/01/2025,Shipped,"{packed}"\n2,0,,14/01/2025,Shipped,"{packed}"\n'
    text += f'3,0,a@x.org,15/01/2025,Incomplete,"{packed}"\n'
    assert bought(write(text)) == [
        ("a@x.org", "Mug", "2025-01-06", 1),
        ("a@x.org", "T", "2025-01-06", 2),
    ]
    assert "Tea, green | loose" in bought.orders.products["name"].to_pylist()


def test_magento(write, bought):
    text = """\
increment_id,status,created_at,customer_email,parent_item_id,sku,qty_ordered,qty_refunded
01,complete,2025-02-01 03:40:00,a@x.org,NULL,T,3.0000,1.0000
01,complete,2025-02-01 03:40:00,a@x.org,1,T,3.0000,0.0000
02,pending_payment,2025-02-02 12:00:00,a@x.org,NULL,T,1.0000,0.0000
"""
    assert bought(write(text), timezone="America/Chicago") == [("a@x.org", "T", "2025-01-31", 2)]


@pytest.mark.parametrize("as_parquet", [False, True])
def test_ga4(write, bought, tmp_path, small_chunks, as_parquet):
    def event(name, day, order, units, **user):
        items = [{"item_id": sku, "quantity": count} for sku, count in units.items()]
        stamp = 1735700000 + 86400 * (day - 1)  # 02:53 UTC
        when = {"event_date": f"2025010{day}", "event_timestamp": stamp * 10**6}
        return (
            {"event_name": name, "ecommerce": {"transaction_id": order}, "items": items}
            | when
            | user
        )

    events = [
        event("add_to_cart", 2, "(not set)", {"X": 1}),
        event("purchase", 3, "T1", {"A": 3, "B": 1}, user_id="u"),
        event("purchase", 2, "T1", {"A": 3, "B": 1}, user_id="u"),
        event("purchase", 4, "T2", {"A": 1, "C": 1}, user_id="u"),
        event("refund", 5, "T1", {"A": 1}),
        event("refund", 6, "T2", {}),
    ]
    path = write("\n".join(map(json.dumps, events)), "events.json")
    if as_parquet:
        pq.write_table(arrow_json.read_json(path), path := tmp_path / "events.parquet")
    assert bought(path) == [("u", "A", "2025-01-02", 2), ("u", "B", "2025-01-02", 1)]
    assert bought(path, timezone="America/Denver")[0][2] == "2025-01-01"


def test_online_retail(write, bought):
    text = """Invoice,StockCode,Description,Quantity,InvoiceDate,Price,Customer ID
500001,85123A,HEART,6,2010-12-01 08:00,2.5,17850.0
500001,POST,POSTAGE,1,2010-12-01 08:00,18,17850.0
500001,23444,Next Day Carriage,1,2010-12-01 08:00,15,17850.0
500001,23099,FRENCH CARRIAGE LANTERN,1,2010-12-01 08:00,6,17850.0
C500007,85123A,HEART,-6,2010-12-03 09:00,2.5,17850.0
500008,85123A,HEART,4,2010-12-03 09:05,2.1,17850.0
"""
    assert bought(write(text)) == [
        ("17850", "23099", "2010-12-01", 1),
        ("17850", "85123A", "2010-12-03", 4),
    ]


def test_retailhero_with_its_list_of_clients(write, bought, small_chunks):
    text = (
        "client_id,transaction_id,transaction_datetime,purchase_sum,product_id,product_quantity\n"
    )
    text += "".join(f"0a,t{n // 5},2019-01-06 10:00:00,100.0,p{n:02},0.0\n" for n in range(30))
    clients = write("client_id,age,gender\n0a,45,F\nnever,959,U\n", "clients.csv")
    assert bought(write(text), clients) == [("0a", f"p{n:02}", "2019-01-06", 1) for n in range(30)]
    assert set(bought.orders.lines.table()["amount"].to_pylist()) == {20}
    assert bought.orders.contacts.select(["person", "age", "gender"]).to_pylist() == [
        {"person": "0a", "age": 45, "gender": "F"},
        {"person": "never", "age": None, "gender": None},
    ]


def test_amazons_report_of_merchant_fulfilled_orders(write, bought):
    text = "order-id,order-item-id,purchase-date,buyer-email,sku,quantity-purchased,item-price\n"
    text += "1-2,9,2025-01-06T10:00:00-08:00,r4@marketplace.example,T,3,12.00\n"
    assert bought(write(text.replace(",", "\t"))) == [
        ("r4@marketplace.example", "T", "2025-01-06", 3)
    ]
    assert bought.report.sources[0].format == "an Amazon seller report"


def test_squarespace(write, bought):
    text = """\
Order ID,Email,Financial Status,Fulfillment Status,Created at,Lineitem quantity,Lineitem name,\
Lineitem sku,Lineitem variant
1,a@x.org,PAID,pending,2025-01-06 10:00:00 -0500,1,Tea,,Green
1,,,,,2,Tea,,Red
2,a@x.org,refunded,fulfilled,2025-01-07 10:00:00 -0500,1,Pot,P,
2,a@x.org,,,2025-01-07 10:00:00 -0500,1,Mug,M,
3,a@x.org,PAID,cancelled,2025-01-08 10:00:00 -0500,1,Pot,P,
"""
    assert [(row[1], row[3]) for row in bought(write(text))] == [
        ("Tea - Green", 1),
        ("Tea - Red", 2),
    ]


def test_stripe(write, bought):
    text = """\
id,Created date (UTC),Amount,Amount Refunded,Description,Status,Customer ID,Customer Email
ch_1,2025-01-06 02:00:00,"9,00","0,00",Tea box,Paid,cus_1,a@x.org
ch_2,2025-02-06 12:00:00,"9,00","2,00",Tea box,Paid,,A@x.org
ch_3,2025-03-06 12:00:00,"9,00","9,00",Tea box,Paid,,a@x.org
ch_4,2025-03-07 12:00:00,"9,00","0,00",Tea box,Failed,,a@x.org
ch_5,2025-03-08 12:00:00,"9,00","0,00",Tea box,requires_payment_method,,a@x.org
ch_6,2025-03-09 12:00:00,"9,00","0,00",Tea Shop - Order 1042,Paid,,a@x.org
ch_7,2025-03-10 12:00:00,"9,00","0,00",Subscription creation,Paid,cus_2,b@x.org
"""
    assert bought(write(text), timezone="America/Chicago") == [
        ("cus_1", "Tea box", "2025-01-05", 1),
        ("cus_1", "Tea box", "2025-02-06", 1),
        ("cus_2", "Subscription", "2025-03-10", 1),
    ]
    assert bought.orders.lines.table()["subscription"].drop_null().to_pylist() == [True]
    assert bought.report.dropped == {"not paid": 2, "cancelled or refunded": 1, "no product": 1}


@pytest.mark.parametrize(
    "header",
    [
        "Order Reference,Customer,Order Date,Status,Order Lines/Product,Order Lines/Quantity",
        "name,partner_id,date_order,state,order_line/product_id,order_line/product_uom_qty",
        "order_id/name,order_partner_id/name,order_id/date_order,state,product_id,product_uom_qty",
    ],
)
def test_odoo(write, bought, header):
    text = """
S1,Acme,2025-01-06 10:00:00,Sales Order,[T-1] Tea,20.0
,,,,Mug,2.0
S2,Acme,2025-01-07 10:00:00,Quotation,[T-1] Tea,5.0
,,,,Mug,1.0
S3,Acme,2025-01-08 10:00:00,cancel,Mug,1.0
"""
    assert bought(write(header + text)) == [
        ("Acme", "Mug", "2025-01-06", 2),
        ("Acme", "T-1", "2025-01-06", 20),
    ]
    assert bought.orders.products["name"].to_pylist() == ["Mug", "Tea"]


@pytest.mark.parametrize(
    "header",
    [
        "Número de orden;Email;Fecha;Estado de la orden;Estado del pago;Total;"
        "Nombre del producto;Precio del producto;Cantidad del producto;SKU",
        "Número do Pedido;E-mail;Data;Status do Pedido;Status do Pagamento;Total;"
        "Nome do Produto;Valor do Produto;Quantidade Comprada;SKU",
    ],
)
def test_tiendanube(write, bought, header):
    text = """
1;a@x.org;05/01/2025 10:00:00;Abierta;Recibido;11.00;Té;4.00;2;T
1;a@x.org;;;;;Yerba;3.00;1;Y
2;a@x.org;06/01/2025 10:00:00;Cancelada;Recibido;7.00;Té;4.00;1;T
2;a@x.org;;;;;Yerba;3.00;1;Y
3;a@x.org;07/01/2025 10:00:00;Aberto;Pendente;4.00;Té;4.00;1;T
"""
    assert bought(write(header + text, encoding="cp1252")) == [
        ("a@x.org", "T", "2025-01-05", 2),
        ("a@x.org", "Y", "2025-01-05", 1),
    ]
    assert bought.report.dropped == {"cancelled or refunded": 2, "not paid": 1}


def test_an_amazon_report_without_buyers_is_refused(write):
    with pytest.raises(DataError, match=r"no column for the customer.*Amazon"):
        read_orders(write("amazon-order-id\tpurchase-date\tsku\n1\t2025-01-06\tx\n"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[(name, False) for name in ("Tip", "Tip 15%", "Acme e-Gift Card - $25", "POSTAGE")],
        *[(name, False) for name in ("Route Package Protection", "Express Shipping (2 days)")],
        *[(name, True) for name in ("Gift Card Holder", "Tip - Chisel", "Shipping Boxes")],
        *[(name, True) for name in ("Q-Tips", "Owner's Manual", "Sun Protection", "Coffee")],
    ],
)
def test_products_are_told_from_charges(name, expected):
    assert is_product(name) is expected


def test_a_customer_is_an_address_or_else_a_phone():
    assert customer_id(" Ann@X.org ", "555 010 2030") == "ann@x.org"
    assert customer_id("noemail@shop.org", None, "0044 (0)20 7946 0000") == "+442079460000"
    assert customer_id("", "000-000-0000") is None


@pytest.mark.parametrize(
    "name",
    [
        *("shopify_orders.csv", "woocommerce_orders.csv", "square_items.csv", "ga4_events.jsonl"),
        *("bigcommerce_orders.csv", "magento_order_items.csv"),
        *("online_retail.csv", "online_retail.xlsx"),
    ],
)
def test_full_width_samples(shared_data, bought, name):
    folder = shared_data.parent / "exports"
    if not folder.is_dir():
        pytest.skip("there are no sample exports beside the public data sets")
    people, expected = (
        list(csv.reader((folder / file).read_text().splitlines()))[1:]
        for file in ("customers.csv", "expected.csv")
    )
    address = {other: row[0] for row in people for other in row}
    found = [(address[customer], *rest) for customer, *rest in bought(folder / name)]
    assert sorted(found) == sorted((*row[:3], float(row[3])) for row in expected)


def test_the_real_online_retail_data_keeps_no_charge(shared_data):
    orders = read_orders(shared_data / "online_retail" / "raw.parquet")
    products = set(orders.lines.ids("product").to_pylist())
    assert orders.report.lines == 541_909
    assert len(products) > 3600
    assert all(product[:5].isdigit() for product in products)
    assert not products & {"23444", "23574"}


@pytest.mark.parametrize("step", [1, -1])
def test_an_update_takes_each_status_from_the_export_that_reaches_later(write, step):
    row = "#{0},a@x.org,,{1},2025-01-0{0},,,,1,{2},{2},1,\n".format
    early = write(SHOPIFY_HEADER + row(1, "paid", "A") + row(2, "paid", "B"), "early.csv")
    late = write(SHOPIFY_HEADER + row(2, "refunded", "B") + row(3, "paid", "C"), "late.csv")
    first, second = [early, late][::step]
    model = buyagain.fit(first, model="frequency").update(second)
    assert sorted(model.recommend()["product"].to_pylist()) == ["A", "C"]
