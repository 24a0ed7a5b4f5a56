"""What is a product, and which lines are the same one."""

import pandas as pd
import pytest

import buyagain
from buyagain.ingest import read_orders

SHOPIFY = (
    "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku,"
    "Lineitem requires shipping,Vendor\n"
)
SOAP = "Soap,SOAP,true,Shop"


def export(*orders, month=1):
    return SHOPIFY + "".join(
        f"#{month}{n},a@x.org,2025-{month:02}-{n + 1:02},1,{line}\n"
        for n, lines in enumerate(orders)
        for line in lines
    )


def beside_soap(*lines):
    return export(*([SOAP, line] for line in lines))


@pytest.fixture
def products(write, bought):
    return lambda text, **options: {row[1] for row in bought(write(text), **options)}


def sold(model):
    return set(model.recommend(k=30)["product"].to_pylist())


@pytest.mark.parametrize(
    "lines",
    [
        ["Easy Returns + Package Cover - $1.98,RET,false,re:do"],
        ["Worry-Free Purchase,WFP-1,false,Seel", "Worry-Free Purchase,WFP-2,true,Seel"],
        ["Checkout+,C,false,Shop"],
        ["Free Unlimited Return for $1.98,R,,"],
        ["Peace of Mind - $1.49,POM,false,Shop", "Peace of Mind - $2.49,POM,false,Shop"],
        ["Sorglos 1 €,,false,Shop", "Sorglos 2 €,,false,Shop"],
        ["Safe Arrival,SA,false,Parcelwise"] * 5,
        ["Protect My Order,PMO,,"] * 5,
        ["Versandversicherung,V,,"],
    ],
)
def test_add_ons_are_left_out_and_named(products, bought, lines):
    assert products(beside_soap(*lines)) == {"SOAP"}
    assert bought.report.dropped == {"not a product": len(lines)}
    assert "Left out as charges or add-ons" in bought.report.summary()


@pytest.mark.parametrize(
    "orders",
    [
        [[SOAP, "Soap Making Class,X,false,Shop"]] * 9,
        [[SOAP, "Sun Protection Guide (PDF),X,false,A Publisher"]] * 9,
        [[SOAP, "Package Protection Foam,X,true,Shop"]] * 9,
        [[SOAP, "Trail Map,X,true,Route"]] * 9,
        [["Album - $5,X,false,A Band"], [SOAP, "Album - $8,X,false,A Band"]],
        [["Parcel Protection,X,true,Shop"], [SOAP]],
    ],
    ids=["digital", "e-book", "foam", "a brand", "pay what you want", "ordered on its own"],
)
def test_look_alikes_stay(products, orders):
    assert products(export(*orders)) == {"SOAP", "X"}


def test_an_add_on_may_now_and_then_stand_alone(products):
    cover = "Return Coverage - $1.98,R,false,re:do"
    assert products(export([SOAP, cover], [SOAP, cover], [cover])) == {"SOAP"}


def test_charges_are_found_among_many_names(products):
    goods = [[f"Tea {n},T{n},true,Shop" for n in range(600)]]
    charges = ["Café  Shipping Protection,A,,", "ENVÍO,B,,", "Tip 15%,C,,"]
    assert len(products(export(*goods, charges))) == 600


def test_the_user_has_the_last_word_and_updates_remember_it(write, products):
    text = beside_soap("Checkout+,C,false,Shop", "Sample,S,true,Shop")
    reading = {"add_ons": ["S"], "keep_products": ["C"]}
    assert products(text, **reading) == {"SOAP", "C"}
    model = buyagain.fit(write(text), model="frequency", reading=reading)
    night = export([SOAP, "Sample,S,true,Shop", "Checkout+,C,false,Shop"], month=2)
    assert model.read(write(night)).report.dropped == {"not a product": 1}


def test_a_small_update_decides_as_the_fit_did(write):
    class_, cover = "Zine - ${},Z,false,Shop", "Safe Arrival,SA,false,Parcelwise"
    model = buyagain.fit(write(export([class_.format(3)], *[[SOAP, cover]] * 5)), model="frequency")
    night = export([cover], [SOAP, class_.format(4)], [SOAP, class_.format(5)], month=2)
    assert model.read(write(night, "night.csv")).report.dropped == {"not a product": 1}
    assert sold(model.update(write(night, "night.csv"))) == {"SOAP", "Z"}


def test_plain_orders_lose_only_the_add_ons_that_are_named(products, bought):
    text = "customer,product,date\na,Shipping Protection,2025-01-06\na,Soap,2025-01-06\n"
    assert len(products(text)) == 2
    assert "'Shipping Protection' (1 line). To leave one out, add --add-on" in str(bought.report)
    assert products(text, add_ons="Shipping Protection") == {"Soap"}


def named(column, *names, month=1):
    rows = (f"a,{name},2025-{month:02}-{n + 1:02}\n" for n, name in enumerate(names))
    return f"customer,{column},date\n" + "".join(rows)


@pytest.mark.parametrize("column", ["product_name", "Item"])
def test_names_that_differ_in_case_take_the_newest_spelling(products, column, small_chunks):
    names = ["chai latte", "CHAI  LATTE", "tea", "chai latte", "Chai Latte", "Tea"]
    assert products(named(column, *names)) == {"Chai Latte", "Tea"}


def test_ids_that_differ_in_case_stay_apart(products):
    assert len(products(named("sku", "abc", "ABC"))) == 2
    assert len(products(named("product", "aB3", "Ab3", "xYz", "XyZ"))) == 4


def test_a_name_finds_its_sku_in_any_case(products):
    assert products(export([SOAP], ["SOAP bar,B,,"], ["soap,,,"], ["Soap Bar,,,"])) == {"SOAP", "B"}


def test_an_update_keeps_the_models_spelling(write):
    model = buyagain.fit(write(named("product_name", "Chai Latte")), model="frequency")
    model.update(write(named("product_name", "CHAI LATTE", month=2), "night.csv"))
    assert sold(model) == {"Chai Latte"}
    both = pd.DataFrame({"product": ["Chai Latte", "chai latte"]})
    later = read_orders(
        write(named("Item", "chai latte")), known_products=buyagain.read_catalogue(both)
    )
    assert later.purchases()["product"].to_pylist() == ["chai latte"]


ETSY = "Sale Date,Item Name,Buyer,Quantity,Listing ID,Order ID,Variations,SKU\n"


def test_etsy_products_are_listings_and_their_variations(write, bought):
    text = """\
01/02/25,Candle,ann,1,11,1,"Scent:Fig,Personalization:For Jo, with love",
02/03/25,Soy Candle,ann,1,11,2,Scent:Fig,
02/04/25,Soy Candle,ann,1,11,3,Scent:Oak,
02/05/25,Wick,ann,1,12,4,Personalization:Jo,
02/06/25,Jar,ann,1,13,5,,
02/07/25,Glass Jar,ann,1,13,6,,JAR
"""
    assert [row[1:3] for row in bought(write(ETSY + text))] == [
        ("11 - Scent:Fig", "2025-01-02"),
        ("11 - Scent:Fig", "2025-02-03"),
        ("11 - Scent:Oak", "2025-02-04"),
        ("12", "2025-02-05"),
        ("JAR", "2025-02-06"),
        ("JAR", "2025-02-07"),
    ]
    assert "Jo" not in str(bought.orders.products["name"])


def test_a_model_that_knows_etsy_products_by_name_keeps_them(write):
    first = write(ETSY + "01/22/25,Candle,ann,1,11,1,Scent:Fig,\n")
    model = buyagain.fit(first, model="frequency", reading={"format": "plain"})
    model.update(write(ETSY + "02/22/25,Candle,ann,1,11,2,Scent:Fig,\n", "night.csv"))
    assert sold(model) == {"Candle"}
