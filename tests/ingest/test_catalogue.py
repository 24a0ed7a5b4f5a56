import pandas as pd
import pytest

from buyagain.errors import DataError
from buyagain.ingest import read_catalogue
from buyagain.ledger.records import PRODUCTS


def given(table):
    return [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]


def test_usual_columns_are_recognised_and_others_kept(write):
    text = (
        "SKU;Title;Product Type;Price;Vendor;Pack Size\n007;Tea;Drinks;4,50;Acme;20\n;Blank;;;;\n"
    )
    catalogue = read_catalogue(write(text))
    assert catalogue.schema.names[: len(PRODUCTS)] == PRODUCTS.names
    usual = {"product": "007", "name": "Tea", "category": "Drinks", "price": 4.5}
    assert given(catalogue) == [usual | {"brand": "Acme", "pack_size": "20"}]


def test_availability_as_people_spell_it(write):
    spellings = {True: ["yes", "TRUE", "In Stock", "12"], False: ["No", "0", "sold out", "-3"]}
    spellings[None] = ["", "ask us"]
    rows = [f"{word}!,{word}\n" for words in spellings.values() for word in words]
    catalogue = read_catalogue(write("product,available\n" + "".join(rows)))
    expected = {f"{word}!": meaning for meaning, words in spellings.items() for word in words}
    assert {row["product"]: row["available"] for row in catalogue.to_pylist()} == expected


def test_a_frame_with_float_ids_and_a_product_listed_twice():
    frame = pd.DataFrame(
        {"product": [1.0, 1.0], "name": ["Old", "New"], "available": [True, False]}
    )
    assert given(read_catalogue(frame)) == [{"product": "1", "name": "New", "available": False}]


def test_renamed_products_keep_their_successors_row(write):
    path = write("product,name\nB,New tea\nA,Old tea\nC,Mug\n")
    rows = given(read_catalogue(path, sku_map={"A": "B", "C": "D"}))
    assert rows == [{"product": "B", "name": "New tea"}, {"product": "D", "name": "Mug"}]


def test_shopifys_product_export(write):
    text = """Handle,Title,Type,Option1 Value,Variant SKU,Variant Price,Image Src,Status
tea,Tea,Drinks,Green,'007,4.00,https://x.test/1.png,active
tea,,,Black,,5.00,,
tea,,,,,,https://x.test/2.png,
mug,Mug,,Default Title,M,8.00,,draft
"""
    tea = {"category": "Drinks", "image_url": "https://x.test/1.png", "url": "/products/tea"}
    assert given(read_catalogue(write(text))) == [
        {"product": "007", "name": "Tea - Green", "price": 4, "available": True} | tea,
        {"product": "Tea - Black", "name": "Tea - Black", "price": 5, "available": True} | tea,
        {"product": "M", "name": "Mug", "price": 8, "available": False, "url": "/products/mug"},
    ]


def on_sale(path):
    return {row["product"]: row["available"] for row in read_catalogue(path).to_pylist()}


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Option1 Value,Variant SKU,Published,Status,Variant Inventory Tracker,"
        "Variant Inventory Qty,Variant Inventory Policy",
        "URL handle,Title,Option1 value,SKU,Published on online store,Status,Inventory tracker,"
        "Inventory quantity,Continue selling when out of stock",
    ],
)
def test_what_shopify_does_not_sell_is_unavailable(write, header):
    text = """
a,A,1,stocked,true,active,shopify,3,deny
a,,2,sold out,,,shopify,0,deny
a,,3,oversold,,,shopify,-2,DENY
a,,4,back order,,,shopify,0,continue
a,,5,untracked,,,,0,deny
b,B,1,unpublished,FALSE,active,shopify,3,continue
b,,2,its variant,,,shopify,3,deny
c,C,1,unlisted,true,unlisted,,,
d,D,1,archived,true,archived,,,
"""
    found = on_sale(write(header + text))
    assert {sku for sku in found if found[sku]} == {"stocked", "back order", "untracked"}
    assert list(found.values()).count(False) == 6


def test_woocommerces_product_export(write):
    path = write("""\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Backorders allowed?,\
Categories,Parent
1,simple,untracked,A,1,visible,1,,0,,
2,simple,sold out,B,1,visible,0,0,0,,
3,simple,back order,C,1,visible,backorder,'-2,notify,,
4,simple,draft,D,'-1,visible,1,,0,,
5,simple,hidden,E,1,hidden,1,,0,,
6,variable,private,F,0,visible,1,,0,,
7,variation,of private,F - 1,1,visible,1,,0,,private
8,variable,,Tea,1,search,1,,0,Drinks,
9,variation,,Tea - Green,1,visible,1,parent,0,,id:8
10,variation,disabled,Tea - Red,0,visible,1,,0,,id:8
""")
    found = on_sale(path)
    assert {sku for sku in found if found[sku]} == {"untracked", "back order", "Tea", "Tea - Green"}
    assert list(found.values()).count(False) == 6
    green = given(read_catalogue(path))[8]
    assert (green["category"], green["variant_id"]) == ("Drinks", "9")


def test_every_column_of_a_plain_catalogue_has_a_say_in_availability(write):
    text = """sku,status,stock,track_inventory,backorders
a,active,2,yes,no
b,draft,2,yes,no
c,active,0,yes,no
d,active,0,no,no
e,active,0,yes,yes
f,,,,
"""
    assert list(on_sale(write(text)).values()) == [True, False, False, True, True, None]


def test_catalogues_add_up_and_a_variant_id_is_not_the_product(write):
    names = write("sku,name\nT,Tea\nM,Mug\n")
    variants = write("Variant SKU,Variant ID\nT,401\nM,0\n", "variants.csv")
    assert given(read_catalogue(names, variants)) == [
        {"product": "T", "name": "Tea", "variant_id": "401"},
        {"product": "M", "name": "Mug"},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,category\nTea,Drinks\n", "no column of product ids.*name, category"),
        ("product,name\n", "lists no products"),
        ("product,name\n1,Tea\n2,Tea, green\n", "3 cells under 2 columns on line 3"),
    ],
)
def test_a_bad_catalogue_gets_one_clear_error(write, text, message):
    with pytest.raises(DataError, match=message):
        read_catalogue(write(text))


@pytest.mark.parametrize(
    ("file", "products", "categories"),
    [
        ("complete_journey/products.parquet", 68_257, 2231),
        ("ta_feng/products.parquet", 23_812, 1998),
        ("retailhero/products.csv", 43_038, 790),
    ],
)
def test_public_catalogues_need_no_flags(shared_data, file, products, categories):
    catalogue = read_catalogue(shared_data / file)
    assert (len(catalogue), len(catalogue["category"].drop_null().unique())) == (
        products,
        categories,
    )
