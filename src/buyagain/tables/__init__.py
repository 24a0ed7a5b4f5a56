"""A row for each product and a row for each customer, both read from the curves."""

from buyagain.tables.customers import BUYERS, CUSTOMERS, buyer_rows, customer_rows, ranked
from buyagain.tables.products import PRODUCTS, ProductSums, product_sums, product_table
from buyagain.tables.spend import spend_days
from buyagain.tables.stages import Stage

__all__ = [
    "BUYERS",
    "CUSTOMERS",
    "PRODUCTS",
    "ProductSums",
    "Stage",
    "buyer_rows",
    "customer_rows",
    "product_sums",
    "product_table",
    "ranked",
    "spend_days",
]
