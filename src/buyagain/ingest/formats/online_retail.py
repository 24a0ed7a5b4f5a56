"""The layouts of UCI's Online Retail and Online Retail II. Credit notes have negative rows."""

from buyagain.ingest.formats.format import Format
from buyagain.ingest.parsing.cells import matches

# Postage, carriage, manual entries, discounts, samples, bad debt, commission and vouchers.
_CHARGES = r"POST|DOT|C[23]|M|D|S|B|CRUK|PADS|AMAZONFEE|BANK CHARGES|ADJUST\d*|TEST\d+|gift_.*"

FORMAT = Format(
    name="online-retail",
    title="the Online Retail layout",
    signature=("InvoiceNo|Invoice", "StockCode", "InvoiceDate"),
    columns={
        "order": "InvoiceNo|Invoice",
        "customer": "CustomerID",
        "date": "InvoiceDate",
        "product": "StockCode",
        "name": "Description",
        "quantity": "Quantity",
        "price": "UnitPrice|Price",
    },
    order_fields=(),
    whole_orders=False,
    drop_rules={"not a product": lambda cells: matches(cells, "product", _CHARGES)},
)
