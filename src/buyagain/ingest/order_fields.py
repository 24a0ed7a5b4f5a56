"""Fill order-level fields, such as the customer and status, into every line of the order."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.frames import as_array, decoded, encoded
from buyagain.ingest.cells import Cells, coalesce, is_missing, matches, null_where
from buyagain.ingest.formats.format import STATUSES, Format
from buyagain.ledger.records import stacked

TOTALS = r"(grand |sub)?totals?:?|sum|summe|gesamt"
_MAX_ORDER_LINES = 10_000


def chunks_of_whole_orders(chunks: Iterable[Cells]) -> Iterator[Cells]:
    """Move each chunk's last order to the start of the next, where it may continue."""
    held = None
    for cells in chunks:
        if held is None or "order" not in cells:
            yield from [held] if held else []
            held = cells
            continue
        orders = pc.fill_null_forward(held["order"].indices[-_MAX_ORDER_LINES:]).fill_null(-1)
        others = np.flatnonzero(np.asarray(orders) != orders[-1].as_py())
        cut = len(held["row"]) - len(orders) + (others[-1] + 1 if len(others) else 0)
        before, tail = pa.table(held)[:cut], pa.table(held)[cut:]
        if any(role in held and held[role].type != cells[role].type for role in cells):
            before, tail = pa.table(held), pa.table(cells)[:0]
        if len(before):
            yield as_cells(before)
        held = as_cells(stacked([_decode_all(tail), pa.table(cells)]))
    yield from [held] if held else []


def _decode_all(table: pa.Table) -> pa.Table:
    return pa.table({name: decoded(table[name]) for name in table.column_names})


def as_cells(table: pa.Table) -> Cells:
    return {name: as_array(table[name]) for name in table.column_names}


def forward_fill_order_ids(cells: Cells, format: Format) -> Cells:
    """Give a line with no order, customer or date the order of the line above."""
    if "order" not in cells or not cells["order"].null_count or not format.order_fields:
        return cells
    bare = np.all([is_missing(cells, role) for role in ("order", "date", *format.identity)], axis=0)
    bare &= ~(is_missing(cells, "product") & is_missing(cells, "name"))
    bare &= ~(matches(cells, "product", TOTALS) | matches(cells, "name", TOTALS))
    above = np.maximum.accumulate(np.where(bare, 0, np.arange(len(bare))))
    return cells | {"order": cells["order"].take(above)}


def first_value_per_order(parts: list[pa.Table]) -> pa.Table:
    """Return a row per order, with the first value given for each cell and the least `copy`."""
    rows = pa.concat_tables(parts, promote_options="permissive")
    rows = rows.filter(pc.is_valid(rows["order"]))
    roles = [role for role in rows.column_names if role != "order"]
    firsts = [(role, "min" if role == "copy" else "first") for role in roles]
    orders = rows.group_by("order", use_threads=False).aggregate(firsts)
    return orders.rename_columns(["order", *roles])


def order_level_columns(cells: Cells, format: Format) -> pa.Table:
    roles = [role for role in ("order", *format.order_fields, "copy") if role in cells]
    return _decode_all(pa.table({role: cells[role] for role in roles}))


def fill_order_fields(cells: Cells, format: Format, known_orders: pa.Table | None) -> Cells:
    """Fill missing values from `known_orders`, or else from the chunk itself; add `first_copy`."""
    gaps = [role for role in format.order_fields if role in cells and cells[role].null_count]
    if "order" not in cells or not (gaps or "copy" in cells):
        return cells
    if known_orders is None:
        known_orders = first_value_per_order([order_level_columns(cells, format)])
    positions = pc.index_in(cells["order"].dictionary, known_orders["order"]).take(
        cells["order"].indices
    )
    filled = {}
    for role in gaps:
        known = as_array(known_orders[role].take(positions))
        if role in STATUSES and format.verbatim:
            # In a plain table a status may be one line's own, unless it lacks customer or date.
            nobody = np.all([is_missing(cells, who) for who in format.identity], axis=0)
            known = null_where(known, ~(nobody | is_missing(cells, "date")))
        filled[role] = coalesce([cells[role], known])
    if "copy" in cells:
        filled["first_copy"] = encoded(known_orders["copy"].take(positions))
    return cells | filled
