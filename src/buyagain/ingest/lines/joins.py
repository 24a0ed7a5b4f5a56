"""Join a table of order lines to the table of orders that holds their customers and dates."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import DataError
from buyagain.ingest.formats import ColumnMapping, recognise
from buyagain.ingest.formats.format import PHONES, STATUSES, find_column
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import as_text, integer_ids
from buyagain.ingest.sources.table import Chunk, RawTable, normalize_name
from buyagain.ledger.scratch import Scratch
from buyagain.output.frames import as_array, decoded

ORDER_NOT_FOUND = "order not found"
_ORDER_ROLES = {"customer", "email", *PHONES, "buyer_name", "date", *STATUSES, "cancelled_at"}
_ORDER_ROLES |= {"consent", "refusal", "subscription", "age", "gender"}
# Words in the names of files and sheets, which tell these tables from payments or returns.
_ORDERS = r"order|sale|invoice|purchase|transaction|bestel|pedido|command|ordin|venta|venda"
_LINES = r"item|line|detail|product|position|regel|ligne|righe"
_OTHERS = r"return|refund|review|payment|ship|address|status|history|customer|user"


def with_joined_orders(tables: Iterable[RawTable], options: Options) -> Iterator[RawTable]:
    """Yield the tables. Those with half of what is needed come last, joined if they can be."""
    scratch, orders, lines = Scratch(), list[RawTable](), list[RawTable]()
    for table in tables:
        mapping = recognise(table.names, options)
        roles, missing = mapping.positions.keys(), set(mapping.missing)
        if missing and "product" not in missing and "order" in roles:
            lines.append(_buffered(table, scratch))
        elif _may_be_orders(table, mapping) and _keys_of_orders(table, mapping):
            orders.append(_buffered(table, scratch))
        else:
            yield table
    if not orders or not lines:
        yield from [*orders, *lines]
        return
    chosen_orders, chosen_lines = _of_one_kind(orders, _ORDERS), _of_one_kind(lines, _LINES)
    for table in chosen_lines:
        yield _joined(table, chosen_orders, options)
    yield from (table for table in [*orders, *lines] if table not in chosen_orders + chosen_lines)


def _may_be_orders(table: RawTable, mapping: ColumnMapping) -> bool:
    """A table of orders has no product, though it may have a description or title of its own."""
    if mapping.missing or mapping.positions.keys() & {"product", "items", "quantity"}:
        return mapping.missing == ["product"]
    name = normalize_name(table.names[mapping.positions["name"]])
    return mapping.format.verbatim and name in ("description", "title")


def _short_name(table: RawTable) -> str:
    return PurePath(table.label).name.rpartition(", sheet ")[2].lower()


def _keys_of_orders(table: RawTable, mapping: ColumnMapping) -> list[int]:
    """Return the columns that may hold order ids. A bare `id` may be a customer's."""
    keys = [mapping.positions.get("order")]
    name = _short_name(table)
    if re.search(_ORDERS, name) or (
        "customer" in mapping.positions and not re.search(_OTHERS, name)
    ):
        keys.append(find_column("id|entity_id", table.names))
    return [key for key in keys if key is not None]


def _buffered(table: RawTable, scratch: Scratch) -> RawTable:
    """Return a table that can be read again, after its source is closed."""
    names = [str(at) for at in range(len(table.names))]
    chunks = [
        (scratch.keep(pa.table(list(chunk.columns), names)), replace(chunk, columns=[]))
        for chunk in table.read(list(range(len(names))))
    ]

    def read(columns: list[int]) -> Iterator[Chunk]:
        return (replace(chunk, columns=load().select(columns).columns) for load, chunk in chunks)

    return replace(table, read=read)


def _of_one_kind(tables: list[RawTable], words: str) -> list[RawTable]:
    """Return the tables that are meant, which must all have the same columns."""
    named = [table for table in tables if not re.search(_OTHERS, _short_name(table))] or tables
    if len({tuple(table.names) for table in named}) > 1:
        named = [table for table in named if re.search(words, _short_name(table))] or named
    if other := next((table for table in named if table.names != named[0].names), None):
        raise DataError(
            f"Either {named[0].label} or {other.label} could be joined by order id. Give only "
            "the orders and their lines."
        )
    return named


def _ids(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return integer_ids(decoded(as_text(column, from_csv=True)))


def _columns(tables: list[RawTable], positions: list[int]) -> list[pa.Array]:
    """Return whole columns of tables that have the same names."""
    unique = sorted(set(positions))
    chunks = [chunk for table in tables for chunk in table.read(unique)]
    columns = []
    for at in map(unique.index, positions):
        parts = [as_array(decoded(chunk.columns[at])) for chunk in chunks]
        if len({part.type for part in parts}) != 1:
            parts = [pa.array([], pa.string()), *(decoded(as_text(part)) for part in parts)]
        columns.append(pa.concat_arrays(parts))
    return columns


def _joined(lines: RawTable, orders: list[RawTable], options: Options) -> RawTable:
    """Return the lines, with their order's own columns in front."""
    own, theirs = (recognise(table.names, options) for table in (lines, orders[0]))
    line_key, header = own.positions["order"], orders[0].names
    taken = sorted(at for role, at in theirs.positions.items() if role in _ORDER_ROLES)
    keys = _keys_of_orders(orders[0], theirs)
    named_alike = [
        at for at in keys if normalize_name(header[at]) == normalize_name(lines.names[line_key])
    ]
    # Lines refer to the orders' `id` rather than to the number that customers see.
    wanted = _ids(_columns([lines], [line_key])[0])
    candidates = [_ids(column) for column in _columns(orders, (named_alike or keys)[::-1])]
    ids = max(candidates, key=lambda candidate: pc.is_in(wanted, candidate).true_count)
    columns = _columns(orders, taken)
    buyer = next(theirs.positions[r] for r in theirs.format.identity if r in theirs.positions)
    _refuse_reused_ids(ids, columns[taken.index(buyer)], orders[0].label)
    # Of two copies of an order, the later one counts.
    ids, columns = ids[::-1], [column[::-1] for column in columns]

    def read(positions: list[int]) -> Iterator[Chunk]:
        needed = sorted({line_key, *(at - len(taken) for at in positions if at >= len(taken))})
        for chunk in lines.read(needed):
            order = _ids(chunk.columns[needed.index(line_key)])
            rows = pc.index_in(order, ids, skip_nulls=True)
            found = [
                columns[at].take(rows)
                if at < len(taken)
                else chunk.columns[needed.index(at - len(taken))]
                for at in positions
            ]
            problems = pc.if_else(pc.and_(rows.is_null(), order.is_valid()), ORDER_NOT_FOUND, None)
            if chunk.malformed is not None:
                problems = pc.coalesce(chunk.malformed, problems)
            yield Chunk(found, chunk.rows, problems)

    label = f"{lines.label} with {PurePath(orders[0].label).name}"
    names = [*(header[at] for at in taken), *lines.names]
    return replace(lines, label=label, names=names, read=read, optional=False)


def _refuse_reused_ids(ids: pa.Array, buyers: pa.Array, label: str) -> None:
    pairs = pa.table({"id": ids, "buyer": buyers}).drop_null()
    counts = pairs.group_by("id", use_threads=False).aggregate([("buyer", "count_distinct")])
    if len(reused := counts.filter(pc.field("buyer_count_distinct") > 1)):
        raise DataError(
            f"Order {reused['id'][0].as_py()!r} of {label} has several customers, so its lines "
            "cannot be joined to it. Read each store on its own, or name another --order-column."
        )
