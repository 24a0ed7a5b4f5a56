"""Carry an order's own cells, such as its customer and status, to each of its lines."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.frames import as_array, decoded, encoded
from buyagain.ingest.cells import Cells, blank, first_given, matches, without
from buyagain.ingest.formats.format import Format
from buyagain.ledger.records import stacked

TOTALS = r"(grand |sub)?totals?:?|sum|summe|gesamt"
_MAX_ORDER_LINES = 10_000


def in_whole_orders(chunks: Iterable[Cells]) -> Iterator[Cells]:
    """Move each chunk's last order to the start of the next, where it may go on."""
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
        held = as_cells(stacked([_shrunk(tail), pa.table(cells)]))
    yield from [held] if held else []


def _shrunk(table: pa.Table) -> pa.Table:
    return pa.table({name: decoded(table[name]) for name in table.column_names})


def as_cells(table: pa.Table) -> Cells:
    return {name: as_array(table[name]) for name in table.column_names}


def continued(cells: Cells, format: Format) -> Cells:
    """Give a line with no order, customer or date the order of the line above."""
    if "order" not in cells or not cells["order"].null_count or not format.carried:
        return cells
    bare = np.all([blank(cells, role) for role in ("order", "date", *format.identity)], axis=0)
    bare &= ~(blank(cells, "product") & blank(cells, "name"))
    bare &= ~(matches(cells, "product", TOTALS) | matches(cells, "name", TOTALS))
    above = np.maximum.accumulate(np.where(bare, 0, np.arange(len(bare))))
    return cells | {"order": cells["order"].take(above)}


def order_facts(parts: list[pa.Table]) -> pa.Table:
    """Return a row per order, with the first value given for each cell and the least `copy`."""
    rows = pa.concat_tables(parts, promote_options="permissive")
    rows = rows.filter(pc.is_valid(rows["order"]))
    roles = [role for role in rows.column_names if role != "order"]
    firsts = [(role, "min" if role == "copy" else "first") for role in roles]
    facts = rows.group_by("order", use_threads=False).aggregate(firsts)
    return facts.rename_columns(["order", *roles])


def order_cells(cells: Cells, format: Format) -> pa.Table:
    roles = [role for role in ("order", *format.carried, "copy") if role in cells]
    return _shrunk(pa.table({role: cells[role] for role in roles}))


def carried(cells: Cells, format: Format, facts: pa.Table | None) -> Cells:
    """Fill blanks from `facts`, or else from the chunk's own rows; add `first_copy`."""
    gaps = [role for role in format.carried if role in cells and cells[role].null_count]
    if "order" not in cells or not (gaps or "copy" in cells):
        return cells
    if facts is None:
        facts = order_facts([order_cells(cells, format)])
    places = pc.index_in(cells["order"].dictionary, facts["order"]).take(cells["order"].indices)
    filled = {}
    for role in gaps:
        known = as_array(facts[role].take(places))
        if role == "status" and format.verbatim:
            # In a plain table a status may be one line's own, unless the line is a bare follow-on.
            nobody = np.all([blank(cells, who) for who in format.identity], axis=0)
            known = without(known, ~(nobody | blank(cells, "date")))
        filled[role] = first_given([cells[role], known])
    if "copy" in cells:
        filled["first_copy"] = encoded(facts["copy"].take(places))
    return cells | filled
