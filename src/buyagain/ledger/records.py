"""The tables that every reader produces and the ledger keeps.

A table of lines needs `customer`, `product` and `date`. Any other column may be absent, which
means null throughout and costs nothing. Text columns may be dictionary-encoded.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from buyagain.output.frames import as_array, encoded


class Kind(IntEnum):
    SALE = 0
    # Dated on the day it happened. A null product or quantity means all that was bought.
    RETURN = 1
    # Cancelled or refunded in full. It is kept so that it can replace an older copy.
    VOID = 2
    # Not paid for, so far or by this customer. Unlike a void order, it may yet become a sale.
    UNPAID = 3


# The lines of one order or refund, as one source had them, are a copy of it.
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
        ("minute", pa.int16()),  # of the day, as written
        ("shop_id", pa.int64()),  # the shop's internal number for the order
        ("seen", pa.date32()),  # the last day on which the copy is known to have stood
        ("updated_at", pa.timestamp("us", "UTC")),  # when the shop made the copy, if it says
        ("live", pa.bool_()),  # it was reported to the service
        # The quantity is net of the refunds before this day, and of `refunded` units in any case.
        ("net_until", pa.date32()),
        ("refunded", pa.float64()),
        # Numbers a customer's copies that no longer stand, kept to recognise them by.
        ("replaced", pa.int32()),
    ]
)

# One row a customer, product and day, with returns taken off.
PURCHASES = pa.schema([LINES.field(name) for name in ("customer", "product", "date", "quantity")])
PAID_PURCHASES = PURCHASES.append(LINES.field("amount"))

# What orders say of each customer. `consent` is a tick box, and `as_of` dates the newest fact.
PEOPLE = pa.schema(
    [
        ("customer", pa.string()),
        ("email", pa.string()),
        ("consent", pa.bool_()),
        ("age", pa.float32()),
        ("gender", pa.string()),
        ("as_of", pa.date32()),
        ("ticked_on", pa.date32()),  # the day of the order with that tick box
        ("recency", pa.int64()),  # of the address: see `people.recency`
        ("former", pa.string()),  # their other addresses, with spaces between
    ]
)

# What lists of customers and the service say of a person, who need not have ordered. A ledger
# has one row of facts for each person, and after all those a row for each choice that counts.
CONTACTS = pa.schema(
    [
        ("person", pa.string()),  # an id or an address
        ("email", pa.string()),
        ("subscribed", pa.bool_()),
        ("at", pa.timestamp("us", "UTC")),  # when they chose; midnight if only the day is known
        ("day", pa.date32()),  # the choice is newer than the orders before this day
        ("is_doubted", pa.bool_()),  # `at` lay in the future when it was first read
        ("age", pa.float32()),
        ("gender", pa.string()),
        ("shop_id", pa.int64()),  # a connected shop's number for them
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


def column_of(lines: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    """Return a column of LINES, whether or not the table has it."""
    if name in lines.column_names:
        return lines[name]
    return pa.nulls(len(lines), LINES.field(name).type)


def kinds_of(lines: pa.Table) -> NDArray[np.int8]:
    return np.asarray(as_array(column_of(lines, "kind").fill_null(0)))


def standing(lines: pa.Table) -> pa.Table:
    """Return the lines of the copies that have not been replaced."""
    return lines.filter(lines["replaced"].is_null()) if "replaced" in lines.column_names else lines


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    """Return a table with a column replaced, or added if it is new."""
    if name not in table.column_names:
        return table.append_column(name, values)
    return table.set_column(table.column_names.index(name), name, values)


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
