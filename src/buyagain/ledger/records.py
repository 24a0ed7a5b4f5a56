"""The tables that every reader produces and the ledger keeps.

A table of lines needs `customer`, `product` and `date`. Any other column may be absent, which
means null throughout and costs nothing. Text columns may be dictionary-encoded.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from buyagain.frames import as_array, encoded


class Kind(IntEnum):
    SALE = 0
    # Dated on the day it happened. A null product or quantity means all that was bought.
    RETURN = 1
    # Cancelled or refunded in full. It is kept so that it can replace an older copy.
    VOID = 2
    # Not paid for, so far or by this customer. Unlike a void order, it may yet become a sale.
    UNPAID = 3


LINES = pa.schema(
    [
        ("customer", pa.string()),
        ("product", pa.string()),
        ("date", pa.date32()),
        ("quantity", pa.float64()),  # never negative; for a sale, null means 1
        ("amount", pa.float64()),  # for the whole line
        ("order", pa.string()),
        ("kind", pa.int8()),  # null means a sale
        ("refers_to", pa.string()),  # for a return, the order that it undoes, where known
        ("subscription", pa.bool_()),
        ("seen", pa.date32()),  # the last day that this copy's source reached
    ]
)

# One row a customer, product and day, with returns taken off.
PURCHASES = pa.schema([LINES.field(name) for name in ("customer", "product", "date", "quantity")])

# One row a customer. `as_of` dates the facts, so that a newer consent replaces an older.
PEOPLE = pa.schema(
    [
        ("customer", pa.string()),
        ("email", pa.string()),
        ("consent", pa.bool_()),
        ("age", pa.float32()),
        ("gender", pa.string()),
        ("as_of", pa.date32()),
    ]
)

# One row a product. Further columns are attributes, such as brand.
PRODUCTS = pa.schema(
    [
        ("product", pa.string()),
        ("name", pa.string()),
        ("category", pa.string()),
        ("price", pa.float64()),
        ("variant_id", pa.string()),
        ("image_url", pa.string()),
        ("url", pa.string()),
        ("available", pa.bool_()),
    ]
)


def day_numbers(dates: pa.Array | pa.ChunkedArray) -> NDArray[np.int32]:
    """Return dates, none of them null, as days from 1970-01-01."""
    return np.asarray(as_array(dates).view(pa.int32()))


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables end to end, whichever columns each has and however its text is stored."""
    coded = {f.name for table in tables for f in table.schema if pa.types.is_dictionary(f.type)}
    alike = [
        pa.table({n: encoded(table[n]) if n in coded else table[n] for n in table.column_names})
        for table in tables
    ]
    return pa.concat_tables(alike, promote_options="permissive").combine_chunks()
