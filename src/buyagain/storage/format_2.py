"""Read the contacts of formats 1 and 2, which stamped an undated yes with the time of reading."""

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.choices import UNDATED
from buyagain.ledger.contacts import MOMENT
from buyagain.ledger.records import CONTACTS, stacked, with_column
from buyagain.ledger.scratch import TableLoader


def contacts(stored: TableLoader) -> pa.Table:
    """Such a stamp shows by its microseconds, which no shop's or list's own time has."""
    rows = stacked([CONTACTS.empty_table(), stored()])
    is_stamp = pc.and_(rows["subscribed"], pc.not_equal(pc.microsecond(rows["at"]), 0))
    at = pc.if_else(is_stamp.fill_null(False), pa.scalar(UNDATED, MOMENT), rows["at"])
    return with_column(rows, "at", at)
