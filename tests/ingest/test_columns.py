"""Columns under other names, and what is said of those that go unused."""

import pytest

from buyagain.errors import DataError
from buyagain.ingest import read_orders


def amounts(orders):
    return orders.lines.table().sort_by("date")["amount"].to_pylist()


@pytest.mark.parametrize(
    "header",
    [
        "Bestellnummer;Kundennummer;Bestelldatum;Artikelnummer;Menge;Einzelpreis",
        "Nº pedido;Cliente;Fecha;Producto;Cantidad;Precio",
        "Número do pedido;Código do cliente;Data;Produto;Quantidade;Preço unitário",
        "N° de commande;Client;Date de commande;Produit;Quantité;Prix (€)",
        "Numero ordine;Codice cliente;Data ordine;Codice articolo;Quantità;Prezzo",
        "Bestelnummer;Klant;Besteldatum;Artikel;Aantal;Prijs",
        "Order Ref;Customer;Created date (UTC);Item;Quantity (pcs);Price [USD]",
    ],
)
def test_headers_in_other_languages_and_with_units(write, bought, header):
    assert bought(write(f"{header}\n1;7;2025-01-06;T;2;4,50\n1;;;U;3;1,00\n")) == [
        ("7", "T", "2025-01-06", 2),
        ("7", "U", "2025-01-06", 3),
    ]
    assert sorted(amounts(bought.orders)) == [3, 9]


@pytest.mark.parametrize("name", ["Contact email", "Correo electrónico (facturación)"])
def test_the_only_column_of_addresses_names_the_customer(write, bought, name):
    assert bought(write(f"{name},sku,date\nA@x.org,T,2025-01-06\n"))[0][0] == "a@x.org"
    with pytest.raises(DataError, match="no column for the customer"):
        read_orders(write("Salesperson email,sku,date\nA@x.org,T,2025-01-06\n"))


def test_an_address_is_preferred_to_a_name_that_two_people_may_have(write, bought):
    text = "Kunde,E-Mail,Artikel,Datum\nJo,a@x.org,T,2025-01-06\nJo,b@x.org,T,2025-01-06\n"
    assert [row[0] for row in bought(write(text))] == ["a@x.org", "b@x.org"]


@pytest.mark.parametrize(
    "name",
    [
        "Qty Sold",
        "line_item_qty",
        "Units Sold",
        "Net quantity",
        "Bestellmenge",
        "Qté",
        "Pieces",
        "Total Quantity",
    ],
)
def test_a_quantity_under_another_name_is_found_and_so_are_its_returns(write, bought, name):
    text = f"customer,product,date,Qty in stock,{name}\na,x,2025-01-06,9,5\na,x,2025-01-07,9,-2\n"
    assert bought(write(text)) == [("a", "x", "2025-01-06", 3)]


def test_of_several_quantities_the_ordered_one_is_taken_or_the_user_is_asked(write, bought):
    text = "customer,product,date,Qty Shipped,{}\na,x,2025-01-06,1,4\n"
    assert bought(write(text.format("Qty Ordered")))[0][3] == 4
    with pytest.raises(DataError, match=r"'Qty Shipped' or 'Qty Billed'.*--quantity-column"):
        read_orders(path := write(text.format("Qty Billed")))
    assert bought(path, quantity_column="")[0][3] == 1
    assert not bought.report.all_notes()


def test_likely_columns_that_went_unused_are_named(write, bought):
    bought(write("customer,product,date,n,Is Cancelled,Net Cost\na,x,2025-01-06,4,no,2\n"))
    quantity, status, amount = bought.report.all_notes()
    assert "'n'" in quantity and "--quantity-column" in quantity
    assert "'Is Cancelled', add --status-column" in status
    assert "'Net Cost', add --amount-column" in amount


@pytest.mark.parametrize("column", ["price", "amount"])
def test_an_unreadable_price_costs_the_amount_and_not_the_purchase(write, bought, column):
    text = f"customer,product,date,{column}\na,x,2025-01-06,free\na,x,2025-01-07,4\n"
    assert len(bought(write(text))) == 2
    assert amounts(bought.orders) == [None, 4]
    assert "price is unreadable: 'free' (1 line)" in bought.report.summary()


def test_an_orders_total_is_not_a_lines_amount(write, bought):
    text = "order,customer,date,total,product,price\n1,a,2025-01-06,7,x,3\n1,a,2025-01-06,7,y,4\n"
    bought(write(text))
    assert sorted(amounts(bought.orders)) == [3, 4]


def test_variation_0_is_no_variant(write, bought):
    path = write(
        "Order Number,Order Date,Email (Billing),Item Name,Variation Id\n"
        "1,2025-01-06,a@x.org,Mug,0\n1,2025-01-06,a@x.org,Pot,0\n1,2025-01-06,a@x.org,Tea,12\n"
    )
    bought(path)
    assert bought.orders.products["variant_id"].to_pylist() == [None, None, "12"]
    assert [row[1] for row in bought(path, product_column="Variation Id")] == ["12", "Mug", "Pot"]
