"""The one merge: every source's lines meet here, and each order and refund counts once.

Nearly all orders are in one source only, or alike in several, and whole columns settle those.
The customers who have any other go to `copies.resolve`.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.copies import FIRST_FILE, INHERITED, LEDGER, Files, Line, resolve
from buyagain.ledger.histories import LONG_AGO
from buyagain.ledger.ids import group_codes, value_codes
from buyagain.ledger.records import (
    LINES,
    Kind,
    column_of,
    day_numbers,
    kinds_of,
    stacked,
    with_column,
)
from buyagain.numeric.arrays import AnyArray, BoolArray, IntArray
from buyagain.output.frames import as_array, decoded

_MIX = np.uint64(0x9E3779B97F4A7C15)


def from_source(lines: pa.Table, source: int) -> pa.Table:
    """Mark lines for `merge`, unless they are marked already."""
    if "source" in lines.column_names:
        return lines
    return lines.append_column("source", pa.repeat(np.int32(source), len(lines)))


def merge(lines: pa.Table, last_day: int = LONG_AGO) -> pa.Table:
    """Return lines, each marked with its `source`, with one standing copy of each order.

    `last_day` is that of the ledger's newest purchase.
    """
    sources = np.asarray(as_array(lines["source"]))
    if not len(lines) or sources.min() == sources.max() or _only_adds(lines, sources):
        return lines
    lines = with_column(lines, "seen", pc.coalesce(column_of(lines, "seen"), lines["date"]))
    customers, orders = value_codes(lines["customer"]), value_codes(column_of(lines, "order"))
    days, is_refund, unnamed = (
        day_numbers(lines["date"]),
        kinds_of(lines) == Kind.RETURN,
        orders == 0,
    )

    # Lines that could be copies of each other share a group: their order, or else their day.
    groups, in_doubt = group_codes([customers, is_refund, days]), np.zeros(len(lines), bool)
    if not unnamed.all():
        by_day, by_order = _any(groups, unnamed), group_codes([customers, is_refund, orders])
        in_doubt = ~unnamed & by_day & _differs(by_order, sources)
        in_doubt |= ~unnamed & ~is_refund & _differs(group_codes([orders, days]), customers)
        groups = group_codes([by_day, np.where(by_day, groups, by_order)])
    contested = _differs(groups, sources)
    if not (contested | in_doubt).any():
        return lines

    is_replaced = np.asarray(column_of(lines, "replaced").is_valid())
    rows = np.flatnonzero(contested & ~is_replaced)
    alike = np.zeros(len(lines), bool)
    alike[rows] = _are_alike(lines.take(rows), groups[rows], sources[rows], orders[rows])
    in_doubt |= contested & np.where(is_replaced, sources != LEDGER, ~alike)
    in_doubt |= contested & np.asarray(column_of(lines, "refunded").is_valid())
    in_doubt = _any(customers, in_doubt)

    kept = ~(in_doubt | alike)
    parts = [
        lines.filter(kept),
        _newest(lines.filter(alike & ~in_doubt), groups[alike & ~in_doubt]),
    ]
    if in_doubt.any():
        unchanged = ~(_any(groups, is_replaced) | is_refund)
        parts.append(_resolved(lines.filter(in_doubt), _files(lines, unchanged, alike, last_day)))
    return stacked([part for part in parts if len(part)])


def _only_adds(lines: pa.Table, sources: IntArray) -> bool:
    """Say whether one source follows the ledger, with later days and other orders."""
    end = int(np.count_nonzero(sources == LEDGER))
    if not end or (sources[end:] != sources[-1]).any() or sources[-1] == LEDGER:
        return False
    days = day_numbers(lines["date"])
    if days[:end].max() >= days[end:].min():
        return False
    if "order" not in lines.column_names:
        return True
    orders = value_codes(lines["order"])
    return not np.isin(orders[:end], orders[end:][orders[end:] > 0]).any()


def _any(groups: IntArray, marked: BoolArray) -> BoolArray:
    """Mark the rows of the groups that have a marked row."""
    found = np.zeros(groups.max() + 1, bool)
    found[groups[marked]] = True
    return found[groups]


def _differs(groups: IntArray, values: AnyArray) -> BoolArray:
    """Mark the rows of the groups whose values are not all the same."""
    one = np.empty(groups.max() + 1, values.dtype)
    one[groups] = values
    return _any(groups, one[groups] != values)


def _are_alike(lines: pa.Table, groups: IntArray, sources: IntArray, orders: IntArray) -> BoolArray:
    """Mark the lines of the groups that several sources hold, all with the same contents."""
    if not len(lines):
        return np.zeros(0, bool)
    minutes = np.asarray(column_of(lines, "minute").fill_null(-1)) * (orders == 0)
    quantities = np.asarray(column_of(lines, "quantity").fill_null(1.0)).view(np.uint64)
    hashes = np.zeros(len(lines), np.uint64)
    columns = value_codes(lines["product"]), day_numbers(lines["date"]), kinds_of(lines)
    for column in (*columns, orders, minutes, quantities):
        hashes = (hashes ^ (hashes >> np.uint64(32))) * _MIX + column.astype(np.uint64)
        hashes = (hashes ^ (hashes >> np.uint64(29))) * _MIX
    copies, digests = group_codes([groups, sources]), np.zeros(len(lines), np.uint64)
    np.add.at(digests, copies, hashes)
    return _differs(groups, sources) & ~_differs(groups, digests[copies])


def _newest(lines: pa.Table, groups: IntArray) -> pa.Table:
    """Keep one of each group's equal copies, as `Copy.confirm` does."""
    if not len(lines):
        return lines

    def greatest(values: IntArray) -> IntArray:
        found = np.full(groups.max() + 1, np.iinfo(np.int64).min)
        np.maximum.at(found, groups, values)
        return found[groups]

    priced = np.asarray(column_of(lines, "amount").is_valid())
    sources, kept = np.asarray(as_array(lines["source"])), np.ones(len(lines), bool)
    copies = group_codes([groups, sources])
    seen = np.zeros(len(lines), np.int64)
    seen[copies] = day_numbers(lines["seen"])
    for rank in (_any(copies, priced), seen[copies], sources):
        ranks = np.where(kept, rank.astype(np.int64), np.iinfo(np.int64).min)
        kept &= ranks == greatest(ranks)
    for name in set(INHERITED) & set(lines.column_names):
        numbers = _as_numbers(lines[name])
        given = np.asarray(numbers.cast(pa.int64()).fill_null(np.iinfo(np.int64).min))
        best = pa.array(greatest(given), mask=~_any(groups, np.asarray(numbers.is_valid())))
        lines = with_column(lines, name, best.cast(numbers.type).cast(lines[name].type))
    return lines.filter(kept)


def _files(lines: pa.Table, unchanged: BoolArray, alike: BoolArray, last_day: int) -> Files:
    """Files are older if they end before the ledger's do, and repeat much of what it has for
    their days. A file of changed orders ends early too, but repeats next to nothing."""
    days, seen = day_numbers(lines["date"]), day_numbers(lines["seen"])
    sources = np.asarray(as_array(lines["source"]))
    arriving = sources >= FIRST_FILE
    held = (sources == LEDGER) & ~np.asarray(column_of(lines, "live").fill_null(False))
    if not (arriving.any() and held.any()):
        return Files()
    first, last = int(days[arriving].min()), int(seen[arriving].max())
    ends_early = last < min(seen[held].max(), last_day)
    held &= unchanged & (first <= days) & (days <= last)
    are_older = bool(ends_early and held.any() and alike[held].mean() >= 0.5)
    return Files(are_older, range(0) if are_older else range(first + 1, last))


def as_rows(lines: pa.Table) -> list[Line]:
    """Return lines as `copies` takes them."""
    numbers = pa.table({name: _as_numbers(decoded(lines[name])) for name in lines.column_names})
    absent = dict.fromkeys(LINES.names)
    return [absent | row for row in numbers.to_pylist()]


def _resolved(lines: pa.Table, files: Files) -> pa.Table:
    rows = resolve(as_rows(lines), files)
    types = {field.name: field.type for field in (*lines.schema, *LINES)}
    columns = {name: pa.array([row[name] for row in rows], kind) for name, kind in types.items()}
    empty = {name for name in LINES.names[3:] if columns[name].null_count == len(rows)}
    return pa.table({name: cells for name, cells in columns.items() if name not in empty})


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return dates and times as whole numbers, and any other column as it is."""
    if pa.types.is_temporal(column.type):
        return column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
    return column
