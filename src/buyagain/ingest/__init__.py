"""Read orders and catalogues as shops have them.

sources/ turns files, frames and queries into tables, and connectors/ does so for shops. formats/
says what the columns mean, inference.py how they are written, and lines/ makes order lines of them.
"""

from buyagain.ingest.orders import Orders, read_orders
from buyagain.ingest.products.catalogue import read_catalogue

__all__ = ["Orders", "read_catalogue", "read_orders"]
