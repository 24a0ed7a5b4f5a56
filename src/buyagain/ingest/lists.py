"""Read another system's recommendations: who was offered what, in which order, and when."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.formats import describe_columns, plain
from buyagain.ingest.formats.format import assign_columns, find_column
from buyagain.ingest.inference import read_chunks
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import Cells, as_cells, as_text, is_missing, matches, to_mask
from buyagain.ingest.parsing.dates import DateParser, minute_of_day
from buyagain.ingest.parsing.numbers import NumberParser
from buyagain.ingest.sources import flatten_sources, open_tables
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.ledger.records import stacked
from buyagain.output.frames import array_of, decoded

# The columns that can name a customer or a product, the surest first.
CUSTOMER_ROLES = ("customer", "email", "phone", "customer_name")
PRODUCT_ROLES = ("product", "variant_id", "name")
# Best first within each customer and day. `day` is the first that a list cannot have known.
LISTS = pa.schema(
    [*((role, pa.string()) for role in (*CUSTOMER_ROLES, *PRODUCT_ROLES)), ("day", pa.int32())]
)
_USUAL = plain.FORMAT.columns
_COLUMNS = {
    **{role: _USUAL[role] for role in (*CUSTOMER_ROLES, *PRODUCT_ROLES)},
    "product": f"recommended_product|recommended_sku|recommended_item|recommendation|"
    f"{_USUAL['product']}",
    "items": "recommendations|recommended_products|recommended_items|products|product_ids|items"
    "|item_ids|skus|list",
    "rank": "rank|ranking|position|pos|slot|priority|sort_order|Rang|Platz|rango|posición",
    "score": "score|probability|confidence|relevance|weight|prediction",
    "date": "made_on|made_at|generated_at|generated_on|generated|as_of|as_of_date|list_date"
    "|recommended_at|recommended_on|snapshot_date|run_date|computed_at|sent_at|cutoff|week_start"
    f"|week|at|{_USUAL['date']}|updated_at|exported_at",
}
_KNOWN = {normalize_name(name) for names in _COLUMNS.values() for name in names.split("|")}
_UNIX_TIME = r"\d{9,}(\.\d+)?"
# One of several columns such as product_1 and product_2.
_NUMBERED = re.compile(r"(?:rec[a-z]*|product(?:id)?|item(?:id)?|sku|top|rank|slot)(\d{1,3})")


def read_lists(source: Any, reading: Mapping[str, Any], *, dated: bool = True) -> pa.Table:
    """Return LISTS from any source that orders can have, or from each customer's products."""
    if isinstance(source, Mapping):
        source = _as_table(source)
    shared = ("customer_column", "product_column", "day_first", "timezone", "encoding")
    options = Options.of({name: reading.get(name) for name in shared})
    parts, error = list[pa.Table](), None
    with closing(open_tables(flatten_sources([source]), _KNOWN, options)) as tables:
        for table in tables:
            positions = _positions(table.names, options, dated)
            if any(role.startswith(("items", *PRODUCT_ROLES)) for role in positions):
                parts += _rows(table, positions, options)
                continue
            columns = describe_columns(table) if any(table.names) else "It is empty."
            error = DataError(
                f"The lists, {table.label}, have no column of products. Give the columns customer, "
                f"product and rank. {columns}"
            )
            if not table.optional:
                raise error
    if not parts:
        if error:
            raise error
        return LISTS.empty_table()
    rows = stacked([LISTS.empty_table(), *parts])
    if 0 < rows["day"].null_count < len(rows):
        raise DataError("Some of the lists have a date and some have none. Date all of them.")
    # The sort is stable, so ties keep the order of the file.
    return rows.sort_by([("rank", "ascending"), ("score", "descending")]).select(LISTS.names)


def _as_table(lists: Mapping[Any, Any]) -> pa.Table:
    pairs = [
        (customer, product)
        for customer, own in lists.items()
        for product in ([own] if isinstance(own, str | int) else own)
    ]
    customers, products = (array_of([pair[side] for pair in pairs]) for side in (0, 1))
    return pa.table({"customer": customers, "product": products})


def _positions(names: list[str], options: Options, dated: bool) -> dict[str, int]:
    named = {role: find_column(name, names) for role, name in options.columns.items() if name}
    taken = {role: place for role, place in named.items() if place is not None}
    positions = assign_columns(_COLUMNS, names, taken)
    if not dated:
        positions.pop("date", None)
    if not positions.keys() & {"product", "items"}:
        for place, name in enumerate(names):
            if number := _NUMBERED.fullmatch(normalize_name(name)):
                positions[f"product {int(number[1]):03}"] = place
    return positions


def _rows(table: RawTable, positions: dict[str, int], options: Options) -> Iterator[pa.Table]:
    if not (chunks := [pa.table(cells) for cells in read_chunks(table, positions)]):
        return
    cells = as_cells(stacked(chunks))
    _refuse(table, cells, "malformed", ~is_missing(cells, "malformed"), "Put quotes around cells")
    cells = _one_product_a_row(cells)
    wanted = ~np.all([is_missing(cells, role) for role in PRODUCT_ROLES], axis=0)
    for role in cells.keys() & {*CUSTOMER_ROLES, "product"}:  # a header that stands again
        if role in positions:
            wanted &= ~to_mask(pc.equal(decoded(cells[role]), table.names[positions[role]]))
    if not wanted.any():
        return
    cells = {role: column.filter(wanted) for role, column in cells.items()}
    found = {role: decoded(cells[role]) for role in LISTS.names if role in cells}
    for role in ("rank", "score"):
        found[role] = _numbers(table, cells, role)
    if not is_missing(cells, "date").all():
        found["day"] = _days(table, cells, options)
    yield pa.table(found)


def _one_product_a_row(cells: Cells) -> Cells:
    """Spread out a list that stands in one cell, or in numbered columns."""
    numbered = [cells[role].to_pylist() for role in sorted(cells) if role.startswith("product ")]
    if "product" in cells or not (numbered or "items" in cells):
        return cells
    lists: list[Any] = [*zip(*numbered, strict=True)] or [*map(_items, cells["items"].to_pylist())]
    owners = np.repeat(np.arange(len(lists)), [len(own) for own in lists])
    kept = cells.keys() & {*CUSTOMER_ROLES, "date", "row"}
    products = as_text(array_of([product for own in lists for product in own]))
    return {role: cells[role].take(owners) for role in kept} | {"product": products}


def _items(cell: str | None) -> list[Any]:
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(items := json.loads(cell or "[]"), list):
            return [_product_of(item) if isinstance(item, dict) else item for item in items]
    text = (cell or "").strip("[]{}")
    separator = next((mark for mark in "|;\n" if mark in text), ",")
    return [item.strip(" '\"") for item in text.split(separator)]


def _product_of(item: dict[str, Any]) -> Any:
    place = find_column(f"{_COLUMNS['product']}|id", list(item))
    return None if place is None else list(item.values())[place]


def _numbers(table: RawTable, cells: Cells, role: str) -> pa.Array:
    if role not in cells:
        return pa.nulls(len(cells["row"]), pa.float64())
    # Ranks and scores have no thousands marks, so a comma can only be a decimal one.
    parser = NumberParser(bool(pc.match_substring(cells[role].dictionary, ",").true_count))
    numbers = parser.read(cells[role])
    _refuse(table, cells, role, to_mask(pc.is_nan(numbers)), f"Give the {role} as a number")
    return numbers


def _days(table: RawTable, cells: Cells, options: Options) -> pa.Array:
    """A list that was made in the course of a day may know that day's orders."""
    parser = DateParser(options.day_first, timezone=options.timezone)
    parser.observe(cells["date"])
    parser.infer_format(table.label)
    days = parser.read(cells["date"]).cast(pa.int32())
    _refuse(table, cells, "date", to_mask(days.is_null()), "Date each row as YYYY-MM-DD")
    minutes = minute_of_day(cells["date"])
    has_time = matches(cells, "date", _UNIX_TIME)
    if minutes is not None:
        has_time |= to_mask(minutes.is_valid())
    if options.timezone:  # midnight in UTC may be the evening before
        written = DateParser(parser.day_first).read(cells["date"]).cast(pa.int32())
        has_time |= to_mask(pc.not_equal(written, days))
    return pc.add(days, pa.array(has_time.astype(np.int32)))


def _refuse(table: RawTable, cells: Cells, role: str, wrong: Any, fix: str) -> None:
    for row in np.flatnonzero(wrong)[:1]:
        raise DataError(
            f"Line {cells['row'][row]} of the lists, {table.label}, cannot be read: "
            f"{str(cells[role][row].as_py() or 'no ' + role)[:60]!r}. {fix}."
        )
