"""Join orders that were reported one at a time with those of an export."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray
from buyagain.ledger.netting import superseded
from buyagain.ledger.records import LINES, Kind, day_numbers, stacked


def merge_events(lines: pa.Table, events: pa.Table) -> pa.Table:
    """Return the lines of both tables, with one copy of each order and refund.

    This is `netting.merge`, except that an event is one order and not a whole day: where the
    export has no order ids, it replaces only the products that it names.
    """
    if not len(events):
        return lines
    both = stacked([LINES.empty_table(), lines, events])
    is_event = np.arange(len(both)) >= len(lines)
    seen = day_numbers(pc.coalesce(both["seen"], both["date"]))
    ranks = seen.astype(np.int64) * 2 + is_event
    replaced = superseded(both, ranks, is_event)
    unnamed = np.asarray(both["order"].is_null())
    if (replaced & unnamed).any():
        replaced = replaced & (~unnamed | superseded(both, ranks, is_event, by_product=True))
    kept = both.filter(~(replaced | _refunded_in_export(both, is_event)))
    # An empty column would cost the ledger its bytes.
    return kept.select([n for n in kept.column_names if n in LINES.names[:3] or _has(kept[n])])


def _has(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _refunded_in_export(lines: pa.Table, is_event: BoolArray) -> BoolArray:
    """Mark the refunds that a later export also holds, filed under their order's id."""
    rows = np.flatnonzero(np.asarray(lines["kind"].fill_null(Kind.SALE)) == Kind.RETURN)
    exported, with_own_id = {}, []
    for row, line in zip(rows, lines.take(rows).to_pylist(), strict=True):
        key = line["customer"], line["refers_to"] or line["order"], line["product"]
        if line["order"] and line["refers_to"] not in (None, line["order"]):
            with_own_id.append((row, key, line["date"]))
        elif not is_event[row]:
            exported[key] = line["seen"] or line["date"]
    doubled = np.zeros(len(lines), bool)
    for row, key, day in with_own_id:
        doubled[row] = key in exported and exported[key] >= day
    return doubled
