"""Tell sales from returns, and from orders that are void or unpaid."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_day
from buyagain.ingest.formats.format import STATUSES
from buyagain.ingest.inference import TableProfile
from buyagain.ingest.parsing.cells import (
    Cells,
    is_missing,
    is_true,
    to_mask,
)
from buyagain.ledger.records import Kind, day_numbers, stacked
from buyagain.numeric.arrays import BoolArray

_KEPT = ("row", "customer", "product", "date", "quantity", "amount", "order", "refers_to")
_OPTIONAL = ("subscription", "minute", "shop_id", "updated_at")
_ATTRIBUTES = ("name", "category", "price", "variant_id", "email", "consent", "age", "gender")


def classify_lines(cells: Cells, keep: BoolArray, profile: TableProfile) -> pa.Table:
    """Return the kept rows as lines, with a `kind` unless all are sales."""
    returned, none = is_true(cells, "returned"), np.zeros(len(keep), bool)
    if (signed := cells.get("quantity", cells.get("amount"))) is not None:
        returned = returned | to_mask(pc.less(signed, 0))
    if "quantity" in cells:
        none = to_mask(pc.equal(cells["quantity"], 0))
    voided, unpaid = _void_and_unpaid(cells, keep & ~returned, profile)
    cancelled, later = _cancellations(cells, keep & ~returned & ~none & ~unpaid)
    cancelled |= voided
    unpaid &= ~cancelled
    void = (cancelled | none) & ~later

    columns = {role: cells[role] for role in (*_KEPT, *_OPTIONAL, *_ATTRIBUTES) if role in cells}
    counted = cancelled | unpaid | none
    if (returned | counted).any():
        shown = cells.get("order", cells.get("status"))
        profile.report.drop("cancelled or refunded", keep & cancelled, cells["row"], shown)
        profile.report.drop("not paid", unpaid, cells["row"], shown)
        empty = keep & none & ~cancelled & ~unpaid
        profile.report.drop("quantity 0", empty, cells["row"], cells["product"])
        kinds = np.select(
            [void, unpaid, returned], [Kind.VOID, Kind.UNPAID, Kind.RETURN], Kind.SALE
        )
        columns |= {"kind": pa.array(kinds, pa.int8()), "counted": pa.array(counted)}
        if "quantity" in cells:
            columns["quantity"] = pc.abs(cells["quantity"])
        if "amount" in cells:
            columns["amount"] = pc.if_else(returned, pc.abs(cells["amount"]), cells["amount"])
    lines = pa.table(columns)
    kept = lines if keep.all() else lines.filter(keep)
    if not later.any():
        return kept
    # An order that was cancelled on a later day was a purchase until then.
    undone = {role: columns[role] for role in ("row", "customer", "product", "counted")}
    undone |= {"date": cells["cancelled_at"], "kind": pa.repeat(np.int8(Kind.RETURN), len(keep))}
    if "order" in cells:
        undone |= {"order": cells["order"], "refers_to": cells["order"]}
    return stacked([kept, pa.table(undone).filter(later)])


def _void_and_unpaid(
    cells: Cells, sold: BoolArray, profile: TableProfile
) -> tuple[BoolArray, BoolArray]:
    """Mark the lines whose statuses say that they do not count, and note unknown statuses."""
    chosen = {name: Kind[kind.upper()] for name, kind in profile.options.learned.statuses.items()}
    void, unpaid, unknown = is_true(cells, "void") & sold, np.zeros(len(sold), bool), {}
    for role in cells.keys() & set(STATUSES):
        statuses = cells[role].dictionary.to_pylist()
        meanings = [chosen.get(s.casefold(), profile.format.kind_of(s)) for s in statuses]
        kinds = pa.array(meanings, pa.int8()).take(cells[role].indices)
        void |= sold & to_mask(pc.equal(kinds, Kind.VOID.value))
        unpaid |= sold & to_mask(pc.equal(kinds, Kind.UNPAID.value))
        if role != "status_or_region" or kinds.null_count < len(kinds):
            unknown[role] = sold & to_mask(kinds.is_null())
    for role, rows in sorted(unknown.items()):
        profile.report.note("unknown status", rows & ~void & ~unpaid, cells[role])
    return void, unpaid


def _cancellations(cells: Cells, sold: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Mark the lines with a date of cancellation, and the sales cancelled on a later day."""
    cancelled = ~is_missing(cells, "cancelled_at")
    if not cancelled.any():
        return cancelled, cancelled.copy()
    ordered, ended = (day_numbers(cells[role].fill_null(0)) for role in ("date", "cancelled_at"))
    plausible = ended <= np.minimum(ordered + 366, to_day(date.today()) + 1)
    return cancelled, sold & cancelled & (ended > ordered) & plausible
