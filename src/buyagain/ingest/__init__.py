"""Read orders and catalogues as shops have them.

sources/ turns files, frames and queries into tables; formats/ says what their columns mean;
inference.py infers date and number formats; cleaning.py turns its rows into lines.
"""

from buyagain.ingest.catalogue import read_catalogue
from buyagain.ingest.orders import Orders, read_orders

__all__ = ["Orders", "read_catalogue", "read_orders"]
