"""Fill order-level fields, such as the customer and status, into every line of the order."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ingest.formats.format import STATUSES, Format
from buyagain.ingest.parsing.cells import Cells, as_cells, coalesce, is_missing, matches, null_where
from buyagain.ledger.records import stacked
from buyagain.output.frames import as_array, decoded, encoded

TOTALS = r"(grand |sub)?totals?:?|sum|summe|gesamt"
_MAX_ORDER_LINES = 10_000


def chunks_of_whole_orders(chunks: Iterable[Cells]) -> Iterator[Cells]:
    """Move each chunk's last order to the start of the next, where it may continue."""
    held = None
    for cells in chunks:
        follows_on = "date" in cells and not cells["date"][0].is_valid
        if held is None or not ("order" in cells or follows_on):
            yield from [held] if held else []
            held = cells
            continue
        # Without order ids, each dated row starts an order.
        orders = (
            held["order"].indices
            if "order" in held
            else null_where(held["row"], is_missing(held, "date"))
        )
        orders = pc.fill_null_forward(orders[-_MAX_ORDER_LINES:]).fill_null(-1)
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


def forward_fill_orders(cells: Cells, format: Format) -> Cells:
    """Return the cells that lines with no order id and no date take from the order above.

    That is its id or, in a table without order ids, its fields.
    """
    undated = is_missing(cells, "order") & is_missing(cells, "date")
    if not format.order_fields or not undated.any():
        return {}
    above = np.maximum.accumulate(np.where(undated, 0, np.arange(len(undated))))
    rows = undated & ~(is_missing(cells, "product") & is_missing(cells, "name"))
    rows &= ~(matches(cells, "product", TOTALS) | matches(cells, "name", TOTALS))
    for role in cells.keys() & set(format.identity):
        ids = np.asarray(cells[role].indices.fill_null(-1))
        # Without order ids, an undated line of the same customer may belong to any of their orders.
        rows &= (ids < 0) | ((ids == ids[above]) & ("order" in cells))
    if not rows.any():
        return {}
    roles = {"order"} if "order" in cells else cells.keys() & set(format.order_fields)
    source = pa.array(above, mask=~rows)
    return {role: coalesce([cells[role], cells[role].take(source)]) for role in roles}


def first_value_per_order(parts: list[pa.Table]) -> pa.Table:
    """Return a row per order, with the first value given for each cell and the least `copy`."""
    rows = pa.concat_tables(parts, promote_options="permissive")
    rows = rows.filter(pc.is_valid(rows["order"]))
    roles = [role for role in rows.column_names if role != "order"]
    firsts = [(role, "min" if role == "copy" else "first") for role in roles]
    orders = rows.group_by("order", use_threads=False).aggregate(firsts)
    return orders.rename_columns(["order", *roles])


def order_level_columns(cells: Cells, format: Format) -> pa.Table:
    """Return a row per order of a chunk, as `first_value_per_order` does for several."""
    roles = [role for role in format.order_fields if role in cells]
    if "copy" in cells:
        rows = pa.table({role: cells[role] for role in ("order", *roles, "copy")})
        return first_value_per_order([_decode_all(rows)])
    ids, orders = cells["order"].dictionary, np.asarray(cells["order"].indices.fill_null(-1))
    columns = {"order": ids}
    for role in roles:
        given = np.flatnonzero((orders >= 0) & ~is_missing(cells, role))
        first = np.full(len(ids), len(orders))
        np.minimum.at(first, orders[given], given)
        columns[role] = decoded(cells[role].take(pa.array(first, mask=first == len(orders))))
    return pa.table(columns)


def fill_order_fields(cells: Cells, format: Format, known_orders: pa.Table | None) -> Cells:
    """Fill missing values from `known_orders`, or else from the chunk itself; add `first_copy`."""
    gaps = [role for role in format.order_fields if role in cells and cells[role].null_count]
    if "order" not in cells or not (gaps or "copy" in cells):
        return cells
    if known_orders is None:
        known_orders = order_level_columns(cells, format)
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
