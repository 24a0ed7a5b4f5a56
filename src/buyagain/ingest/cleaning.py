"""The second pass: turn a chunk of cells into lines, and count each row that is not one."""

import math
import re
from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray
from buyagain.days import to_day
from buyagain.frames import decoded
from buyagain.ingest import identity
from buyagain.ingest.cells import Cells, blank, each, first_given, flags, mask, matches
from buyagain.ingest.formats.format import DATES, NUMBERS
from buyagain.ingest.ids import personal_facts, resolve_ids
from buyagain.ingest.inference import TableProfile
from buyagain.ingest.order_fields import TOTALS, carried
from buyagain.ledger.records import Kind, day_numbers, stacked

_KEPT = ("row", "customer", "product", "date", "quantity", "amount", "order", "refers_to")
_FACTS = ("name", "category", "price", "variant_id", "email", "consent", "age", "gender")
_ROUNDED = r"\d[.,]\d+e\+\d\d"
_FOOTER_ROWS = 3
_NOT_A_PRODUCT = "not a product"


def clean(raw: Cells, profile: TableProfile, renamed: Mapping[str, str]) -> pa.Table:
    """Return a chunk's lines, with what they say about products and people.

    `counted` marks lines that the report already lists as dropped, but that netting needs.
    """
    format = profile.format
    raw = carried(raw, format, profile.shared.facts(profile.owner))
    cells = raw | {role: profile.numbers.read(raw[role]) for role in NUMBERS if role in raw}
    cells |= {role: profile.dates.read(raw[role]) for role in DATES if role in raw}
    cells |= resolve_ids(cells, profile, renamed) | personal_facts(cells)
    if format.adjust:
        cells |= format.adjust(cells)
    if "subscription" in raw:
        cells["subscription"] = flags(raw, "subscription", yes="subscription|recurring")
    if "price" in cells and "amount" not in cells:
        cells["amount"] = _amounts(cells)
    if "price" in cells:
        cells["price"] = pc.if_else(pc.is_finite(cells["price"]), cells["price"], None)

    profile.report.lines += len(raw["row"])
    keep, refusals = np.ones(len(raw["row"]), bool), np.zeros(len(raw["row"]), bool)
    for reason, marked, shown in _faults(raw, cells, profile):
        if marked.any():
            profile.report.drop(reason, marked & keep, raw["row"], shown)
            if reason == _NOT_A_PRODUCT and "consent" in cells:
                refusals = marked & keep & mask(pc.invert(cells["consent"]))
            keep &= ~marked
    lines = _with_kinds(cells, keep, profile)
    return _with_refusals(lines, cells, refusals) if refusals.any() else lines


def _amounts(cells: Cells) -> pa.Array:
    amounts = cells["price"]
    if "quantity" in cells:
        amounts = pc.multiply(amounts, cells["quantity"].fill_null(1.0))
    if "discount" in cells:
        amounts = pc.subtract(amounts, cells["discount"].fill_null(0.0))
    return amounts


def _faults(
    raw: Cells, cells: Cells, profile: TableProfile
) -> list[tuple[str, BoolArray, pa.Array | None]]:
    """Return (reason, rows, values to show). A row is counted under its first reason."""
    format, named = profile.format, cells.get("name", cells["product"])
    nobody, nothing, undated = (blank(cells, role) for role in ("customer", "product", "date"))
    faults = [("malformed row", ~blank(raw, "broken"), raw["broken"])] if "broken" in raw else []
    if undated.any():
        empty = np.all([blank(raw, role) for role in raw if role != "row"], axis=0)
        header = matches(raw, "date", re.escape(profile.report.columns["date"]))
        remark = np.any([matches(raw, role, TOTALS) for role in raw], axis=0)
        remark |= (nobody & nothing) | _footer(~undated, ~empty & (nobody | nothing))
        faults += [("empty row", empty, None), ("repeated header", header, None)]
        faults.append(("total or note", remark & undated, None))
    for reason, rule in format.skips.items():
        faults.append((reason, rule(cells), cells.get("event", named)))
    if "copy" in cells and "first_copy" in cells:
        again = mask(pc.not_equal(cells["copy"], decoded(cells["first_copy"])))
        faults.append(("repeat of an order", again, cells["order"]))
    if undated.any():
        faults.append(("no date", blank(raw, "date"), None))
        faults.append(("unreadable date", undated, raw["date"]))
    for role in ("quantity", "amount"):
        if role in cells and not math.isfinite(pc.sum(cells[role], min_count=0).as_py()):
            unreadable = mask(pc.invert(pc.is_finite(cells[role])))
            faults.append((f"unreadable {role}", unreadable, raw.get(role, raw.get("price"))))
    for role in ("customer", "product"):
        faults.append(("id rounded by a spreadsheet", matches(cells, role, _ROUNDED), cells[role]))
    faults.append(("no customer", nobody, cells.get("order")))
    faults.append(("no product", nothing & ~_flagged(cells, "returned"), cells.get("order")))
    if not format.verbatim:
        names = first_given([named, cells["product"]])
        goods = each(identity.is_product, pa.bool_())(names.dictionary)
        faults.append((_NOT_A_PRODUCT, mask(pc.invert(goods).take(names.indices)), names))
    return faults


def _footer(dated: BoolArray, sparse: BoolArray) -> BoolArray:
    """Mark a few half-empty rows below the last dated one."""
    below = sparse & ~np.logical_or.accumulate(dated[::-1])[::-1]
    return np.asarray(below & (dated.any() and below.sum() <= _FOOTER_ROWS))


def _flagged(cells: Cells, role: str) -> BoolArray:
    return mask(cells[role]) if role in cells else np.zeros(len(cells["row"]), bool)


def _with_kinds(cells: Cells, keep: BoolArray, profile: TableProfile) -> pa.Table:
    """Tell sales from returns and from orders that do not count."""
    returned, none = _flagged(cells, "returned"), np.zeros(len(keep), bool)
    if (signed := cells.get("quantity", cells.get("amount"))) is not None:
        returned = returned | mask(pc.less(signed, 0))
    if "quantity" in cells:
        none = mask(pc.equal(cells["quantity"], 0))
    cancelled, later = _cancellations(cells, keep & ~returned & ~none)
    cancelled |= matches(cells, "status", profile.format.void) & ~returned
    void = (cancelled | none) & ~later

    columns = {role: cells[role] for role in (*_KEPT, "subscription", *_FACTS) if role in cells}
    if (returned | cancelled | none).any():
        shown = cells.get("order", cells.get("status"))
        profile.report.drop("cancelled or refunded", keep & cancelled, cells["row"], shown)
        profile.report.drop("quantity 0", keep & none & ~cancelled, cells["row"], cells["product"])
        kinds = np.select([void, returned], [Kind.VOID, Kind.RETURN], Kind.SALE)
        columns |= {"kind": pa.array(kinds, pa.int8()), "counted": pa.array(cancelled | none)}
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


def _with_refusals(lines: pa.Table, cells: Cells, refusals: BoolArray) -> pa.Table:
    """An order of only a gift card still withdraws consent, so it stays as a line of nothing."""
    roles = [role for role in ("row", "customer", "date", "order", "consent") if role in cells]
    said = pa.table({role: cells[role] for role in roles}).filter(refusals)
    said = said.append_column("kind", pa.repeat(np.int8(Kind.VOID), len(said)))
    if "kind" not in lines.column_names:
        lines = lines.append_column("kind", pa.repeat(np.int8(Kind.SALE), len(lines)))
    return stacked([lines, said.append_column("counted", pa.repeat(True, len(said)))])


def _cancellations(cells: Cells, sold: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Mark the lines with a date of cancellation, and the sales cancelled on a later day."""
    cancelled = ~blank(cells, "cancelled_at")
    if not cancelled.any():
        return cancelled, cancelled.copy()
    ordered, ended = (day_numbers(cells[role].fill_null(0)) for role in ("date", "cancelled_at"))
    plausible = ended <= np.minimum(ordered + 366, to_day(date.today()) + 1)
    return cancelled, sold & cancelled & (ended > ordered) & plausible
