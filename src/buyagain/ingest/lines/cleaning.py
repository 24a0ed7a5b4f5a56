"""The second pass: turn a chunk of cells into lines, and count each row that is not one."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.customers import identity
from buyagain.ingest.formats.format import DATES, NUMBERS
from buyagain.ingest.inference import TableProfile
from buyagain.ingest.lines.ids import person_attributes, resolve_ids
from buyagain.ingest.lines.joins import ORDER_NOT_FOUND
from buyagain.ingest.lines.line_kinds import classify_lines
from buyagain.ingest.lines.order_fields import TOTALS, fill_order_fields
from buyagain.ingest.parsing.cells import (
    Cells,
    coalesce,
    is_among,
    is_missing,
    is_true,
    matches,
    no_rows,
    null_where,
    parse_booleans,
    to_mask,
)
from buyagain.ingest.parsing.dates import minute_of_day
from buyagain.ingest.products.add_ons import COVER_WORDS, product_keys
from buyagain.ledger.records import Kind, stacked
from buyagain.numeric.arrays import BoolArray
from buyagain.output.frames import decoded

_ROUNDED = r"\d[.,]\d+e\+\d\d"
_FOOTER_ROWS = 3
_MANY_NAMES = 500
_NOT_A_PRODUCT = "not a product"


def clean(raw: Cells, profile: TableProfile, renamed: Mapping[str, str]) -> pa.Table:
    """Return a chunk's lines, with the attributes of their products and customers.

    `counted` marks lines that the report already lists as dropped, but that netting needs.
    """
    format = profile.format
    raw = fill_order_fields(raw, format, profile.shared.order_fields(profile.order_scope))
    cells = raw | {role: profile.numbers.read(raw[role]) for role in NUMBERS if role in raw}
    cells |= {role: profile.dates.read(raw[role]) for role in DATES if role in raw}
    cells |= resolve_ids(cells, profile, renamed) | person_attributes(cells, profile)
    if (minutes := minute_of_day(raw["date"])) is not None:
        cells["minute"] = minutes
    if "shop_id" in raw:
        cells["shop_id"] = (
            null_where(raw["shop_id"], ~matches(raw, "shop_id", r"\d{1,18}"))
            .cast(pa.string())
            .cast(pa.int64())
        )
    if format.adjust:
        cells |= format.adjust(cells)
    if "subscription" in raw:
        cells["subscription"] = parse_booleans(raw, "subscription", yes="subscription|recurring")
    if "price" in cells and "amount" not in cells:
        cells["amount"] = _amounts(cells)
    if "price" in cells:
        cells["price"] = pc.if_else(pc.is_finite(cells["price"]), cells["price"], None)

    profile.report.lines += len(raw["row"])
    keep, withdrawals = np.ones(len(raw["row"]), bool), np.zeros(len(raw["row"]), bool)
    for reason, marked, shown in _drop_reasons(raw, cells, profile):
        if marked.any():
            profile.report.drop(reason, marked & keep, raw["row"], shown)
            if reason == _NOT_A_PRODUCT:
                profile.report.note(reason, marked & keep, cells["product"])
            if reason == _NOT_A_PRODUCT and "consent" in cells:
                withdrawals = marked & keep & to_mask(pc.invert(cells["consent"]))
            keep &= ~marked
    if "amount" in cells and (unreadable := _not_finite(cells["amount"])).any():
        shown = raw.get("amount", raw.get("price", cells["amount"]))
        profile.report.note("unreadable amount", unreadable & keep, shown)
        cells["amount"] = null_where(cells["amount"], unreadable)
    lines = classify_lines(cells, keep, profile)
    return _with_consent_withdrawals(lines, cells, withdrawals) if withdrawals.any() else lines


def _not_finite(numbers: pa.Array) -> BoolArray:
    if math.isfinite(pc.sum(numbers, min_count=0).as_py()):
        return np.zeros(len(numbers), bool)
    return to_mask(pc.invert(pc.is_finite(numbers)))


def _amounts(cells: Cells) -> pa.Array:
    amounts = cells["price"]
    if "quantity" in cells:
        amounts = pc.multiply(amounts, cells["quantity"].fill_null(1.0))
    if "discount" in cells:
        amounts = pc.subtract(amounts, cells["discount"].fill_null(0.0))
    return amounts


def _drop_reasons(
    raw: Cells, cells: Cells, profile: TableProfile
) -> list[tuple[str, BoolArray, pa.Array | None]]:
    """Return (reason, rows, values to show). A row is counted under its first reason."""
    format, named = profile.format, cells.get("name", cells["product"])
    no_customer, no_product, undated = (
        is_missing(cells, role) for role in ("customer", "product", "date")
    )
    unjoined = matches(raw, "malformed", ORDER_NOT_FOUND)
    reasons = [
        (ORDER_NOT_FOUND, unjoined & ~no_product, raw.get("order")),
        ("malformed row", ~is_missing(raw, "malformed") & ~unjoined, raw.get("malformed")),
    ]
    if undated.any():
        empty = np.all([is_missing(raw, role) for role in raw if role != "row"], axis=0)
        header = matches(raw, "date", re.escape(profile.report.columns["date"]))
        remark = np.any([matches(raw, role, TOTALS) for role in raw], axis=0)
        remark |= (no_customer & no_product) | _footer_rows(
            ~undated, ~empty & (no_customer | no_product)
        )
        reasons += [("empty row", empty, None), ("repeated header", header, None)]
        reasons.append(("total or note", remark & undated, None))
    for reason, rule in format.drop_rules.items():
        rows = rule(cells)
        if reason == _NOT_A_PRODUCT:
            rows &= ~is_among(cells["product"], profile.options.learned.goods)
        reasons.append((reason, rows, cells.get("event", named)))
    if "copy" in cells and "first_copy" in cells:
        again = to_mask(pc.not_equal(cells["copy"], decoded(cells["first_copy"])))
        reasons.append(("repeat of an order", again, cells["order"]))
    if undated.any():
        reasons.append(("no date", is_missing(raw, "date"), None))
        reasons.append(("unreadable date", undated, raw["date"]))
    if "quantity" in cells:
        reasons.append(("unreadable quantity", _not_finite(cells["quantity"]), raw["quantity"]))
    for role in ("customer", "product"):
        if pc.match_substring(cells[role].dictionary, "+").true_count:
            rounded = matches(cells, role, _ROUNDED)
            reasons.append(("id rounded by a spreadsheet", rounded, cells[role]))
    reasons.append(("no customer", no_customer, cells.get("order")))
    reasons.append(("no product", no_product & ~is_true(cells, "returned"), cells.get("order")))
    names = coalesce([named, cells["product"]])
    reasons.append((_NOT_A_PRODUCT, _not_products(raw, cells["product"], names, profile), names))
    return reasons


def _not_products(raw: Cells, ids: pa.Array, names: pa.Array, profile: TableProfile) -> BoolArray:
    """Mark charges, by their names, and add-ons. Plain orders lose only the add-ons named."""
    learned, rows, kept = profile.options.learned, no_rows(raw), no_rows(raw)
    if not profile.format.verbatim:
        candidates = names.dictionary
        if len(candidates) > _MANY_NAMES:
            # Arrow's engine is quicker over many names, and matches all that Python's does.
            spaced = pc.binary_join(pc.utf8_split_whitespace(candidates), " ")
            candidates = candidates.filter(
                pc.match_substring_regex(spaced, f"(?i)^({identity.NOT_A_PRODUCT})$")
            )
        rows = is_among(names, [n for n in candidates.to_pylist() if not identity.is_product(n)])
    if learned.add_ons or learned.goods:
        keys = product_keys(raw)
        rows = rows | is_among(keys, learned.add_ons) | is_among(ids, learned.add_ons)
        kept = is_among(keys, learned.goods) | is_among(ids, learned.goods)
    if profile.format.verbatim and ("name" in raw or profile.may_hold_names):
        likely = matches({"name": names}, "name", COVER_WORDS)
        profile.report.note("possible add-on", likely & ~rows & ~kept, ids)
    return rows & ~kept


def _footer_rows(dated: BoolArray, sparse: BoolArray) -> BoolArray:
    """Mark a few half-empty rows below the last dated one."""
    below = sparse & ~np.logical_or.accumulate(dated[::-1])[::-1]
    return np.asarray(below & (dated.any() and below.sum() <= _FOOTER_ROWS))


def _with_consent_withdrawals(lines: pa.Table, cells: Cells, withdrawals: BoolArray) -> pa.Table:
    """An order of only a gift card still withdraws consent, so it stays as a void line."""
    roles = [role for role in ("row", "customer", "date", "order", "consent") if role in cells]
    said = pa.table({role: cells[role] for role in roles}).filter(withdrawals)
    said = said.append_column("kind", pa.repeat(np.int8(Kind.VOID), len(said)))
    if "kind" not in lines.column_names:
        lines = lines.append_column("kind", pa.repeat(np.int8(Kind.SALE), len(lines)))
    return stacked([lines, said.append_column("counted", pa.repeat(True, len(said)))])
