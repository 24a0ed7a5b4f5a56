"""A row for each product and a row for each customer, both read from the curves."""

from buyagain.tables.customers import BUYERS, CUSTOMERS, customer_rows, ranked, with_chances
from buyagain.tables.products import PRODUCTS, ProductSums, product_sums, product_table
from buyagain.tables.spend import spend_days
from buyagain.tables.stages import Stage

__all__ = [
    "BUYERS",
    "CUSTOMERS",
    "PRODUCTS",
    "ProductSums",
    "Stage",
    "customer_rows",
    "product_sums",
    "product_table",
    "ranked",
    "spend_days",
    "with_chances",
]
