"""Count each order once, and take returns off the purchases that they undo.

Every function here needs each customer's lines whole: one shard, or one customer.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.arrays import BoolArray, FloatArray, IntArray, order_by
from buyagain.frames import as_array, decoded, encoded
from buyagain.ledger.ids import sorted_codes
from buyagain.ledger.records import LINES, PEOPLE, PURCHASES, Kind, day_numbers, stacked

# What is left of a purchase after fractional returns can be rounding error alone.
NOTHING = 1e-9
SETTLED = ("customer", "product", "date", "quantity", "amount")


def merge(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return the lines of both tables, with one copy of each order.

    The copy whose source reached the later day stays, and the new one on a tie. Where either copy
    lacks order ids, a customer's day stands for the order.
    """
    if not len(old) or not len(new):
        return new if len(new) else old
    lines = stacked([old, new])
    is_new = np.arange(len(lines)) >= len(old)
    seen = day_numbers(pc.coalesce(_column(lines, "seen"), lines["date"]))
    return lines.filter(~superseded(lines, seen.astype(np.int64) * 2 + is_new, is_new))


def superseded(
    lines: pa.Table, ranks: IntArray, sources: IntArray | BoolArray, *, by_product: bool = False
) -> BoolArray:
    """Mark the lines of which another source holds a copy of higher rank.

    With `by_product`, a copy replaces only the products that it names. That suits files which may
    be pieces of one table, cut in the middle of an order.
    """
    days, orders = day_numbers(lines["date"]), _codes(_column(lines, "order"))
    returned = _kinds(lines) == Kind.RETURN
    owner = [_codes(lines["customer"]), returned]
    if by_product:
        owner.append(_codes(lines["product"]))
    unnamed = orders == 0

    def outranked(groups: IntArray) -> tuple[BoolArray, IntArray]:
        best = np.full(len(lines), np.iinfo(np.int64).min)
        np.maximum.at(best, groups, ranks)
        winners, leading = np.zeros(len(lines), np.int64), np.flatnonzero(ranks == best[groups])
        winners[groups[leading]] = leading
        return sources != sources[winners[groups]], winners[groups]

    replaced = np.zeros(len(lines), bool)
    if unnamed.any():
        lost, winners = outranked(_groups([*owner, days]))
        replaced |= lost & (unnamed | unnamed[winners])
    if not unnamed.all():
        # One order can be refunded on several days, and an export may hold only some of them.
        lost, _ = outranked(_groups([*owner, orders, np.where(returned, days, days.min())]))
        replaced |= lost & ~unnamed
    return replaced


def settle(lines: pa.Table) -> pa.Table:
    """Return the sales, and a negative row for each part of a sale that came back.

    A negative row is dated on the day of its sale; `known` is the day of the return.
    As among lines, a quantity that is null or absent means 1.
    """
    rows = lines.select([name for name in SETTLED if name in lines.column_names])
    if "kind" not in lines.column_names or not (kinds := _kinds(lines)).any():
        return rows
    sales = rows.filter(kinds == Kind.SALE)
    matches = _match_returns(lines, kinds)
    if not matches:
        return sales
    sold, returns, units = map(np.array, zip(*matches, strict=True))
    bought = rows.take(sold)
    amounts = pc.multiply(pc.divide(_column(bought, "amount"), _quantities(bought)), -units)
    columns = [*bought.columns[:3], -units, amounts, lines["date"].take(returns)]
    undone = pa.table(columns, [*SETTLED, "known"])
    return pa.concat_tables([sales, undone], promote_options="default").combine_chunks()


def purchases(lines: pa.Table) -> pa.Table:
    """Return what was bought and kept: one row per customer, product and day, in that order."""
    rows = settle(lines)
    if not len(rows):
        return PURCHASES.empty_table()
    (customers, customer_ids), (products, product_ids) = map(sorted_codes, rows.columns[:2])
    days = day_numbers(rows["date"])
    order = order_by(customers, products, days)
    changed = np.any(
        [np.diff(key[order], prepend=-(2**31)) for key in (customers, products, days)], 0
    )
    starts = np.flatnonzero(changed)
    quantities = np.add.reduceat(_quantities(rows)[order], starts)
    kept = quantities > NOTHING
    first = order[starts[kept]]
    columns = [
        pa.DictionaryArray.from_arrays(customers[first], customer_ids),
        pa.DictionaryArray.from_arrays(products[first], product_ids),
        pa.array(days[first], pa.date32()),
        quantities[kept].round(9),
    ]
    return pa.table(columns, names=PURCHASES.names)


def merge_people(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return one row a customer, with the latest known value of each fact."""
    return latest_values(stacked([PEOPLE.empty_table(), old, new]).select(PEOPLE.names))


def latest_values(facts: pa.Table) -> pa.Table:
    """Return, for each value of the first column, every column's latest value by `as_of`.

    Within a day the lowest value wins, so row order does not matter and a refusal beats a consent.
    """
    key, *others = names = facts.column_names
    values = [name for name in others if name != "as_of"]
    distinct = facts.unify_dictionaries().group_by([key, *values]).aggregate([("as_of", "max")])
    distinct = distinct.rename_columns({"as_of_max": "as_of"})
    plain = pa.table({name: decoded(distinct[name]) for name in names})
    plain = plain.sort_by([("as_of", "descending"), *((name, "ascending") for name in values)])
    latest = plain.group_by(key, use_threads=False).aggregate([(n, "first") for n in others])
    return latest.rename_columns(names).sort_by(key)


@dataclass(slots=True)
class _Line:
    row: int
    customer: int
    product: int  # 0 if the line names none
    day: int
    units: float | None
    order: str | None
    refers_to: str | None
    kind: int


def _match_returns(lines: pa.Table, kinds: IntArray) -> list[tuple[int, int, float]]:
    """Return (row of a sale, row of a return, units), earliest return first.

    A return never depends on a later one, so cutting the lines at any day gives the same matches.
    """
    sales: dict[tuple[int, int], list[_Line]] = defaultdict(list)
    returns = []
    for line in _lines_near_returns(lines, kinds):
        if line.kind == Kind.RETURN:
            returns.append(line)
            continue
        line.units = 0.0 if line.kind != Kind.SALE else 1.0 if line.units is None else line.units
        for product in {line.product, 0}:
            sales[line.customer, product].append(line)

    matches = []
    for back in returns:
        wanted = np.inf if back.units is None or not back.product else back.units
        for sale in reversed(_undone_by(back, sales[back.customer, back.product])):
            if (units := min(wanted, sale.units or 0.0)) > NOTHING:
                matches.append((sale.row, back.row, units))
                sale.units, wanted = (sale.units or 0.0) - units, wanted - units
    return matches


def _undone_by(back: _Line, sales: list[_Line]) -> list[_Line]:
    """Return the sales that a return may be taken off, oldest first."""
    earlier = [sale for sale in sales if sale.day <= back.day and not _invoiced_later(sale, back)]
    order = back.refers_to or back.order
    if order and (named := [sale for sale in earlier if sale.order == order]):
        return named
    if back.refers_to:
        earlier = [sale for sale in earlier if sale.order is None]
    if back.units is None or not back.product:
        # "All of it" is one purchase, not a whole history.
        return [sale for sale in earlier if sale.day == earlier[-1].day]
    return earlier


def _invoiced_later(sale: _Line, back: _Line) -> bool:
    """Credit note C1042 shares its sequence with the invoices, so it cannot undo 1043."""
    if sale.day != back.day or not sale.order or not back.order or back.order[0] != "C":
        return False
    number = back.order[1:]
    return sale.order.isdigit() and len(number) == len(sale.order) and number < sale.order


def _lines_near_returns(lines: pa.Table, kinds: IntArray) -> list[_Line]:
    """Return the returns and the lines that they could undo, in an order set by their content."""
    customers, products = _codes(lines["customer"]), _codes(lines["product"])
    returned, pairs = kinds == Kind.RETURN, customers * (products.max() + 1) + products
    near = np.isin(pairs, pairs[returned])
    rows = np.flatnonzero(near | np.isin(customers, customers[returned & (products == 0)]))
    names = ["date", "order", "refers_to", "quantity", "amount"]
    chosen = pa.table({name: decoded(_column(lines, name).take(rows)) for name in names})
    order = pc.sort_indices(chosen, [(name, "ascending") for name in names]).to_numpy()
    rows, chosen = rows[order], chosen.take(order)
    numbers = [rows, customers[rows], products[rows], day_numbers(chosen["date"])]
    cells = [chosen[name].to_pylist() for name in ("quantity", "order", "refers_to")]
    return list(map(_Line, *(column.tolist() for column in numbers), *cells, kinds[rows].tolist()))


def _column(lines: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    if name in lines.column_names:
        return lines[name]
    return pa.nulls(len(lines), LINES.field(name).type)


def _quantities(lines: pa.Table) -> FloatArray:
    return np.asarray(as_array(_column(lines, "quantity").fill_null(1.0)))


def _kinds(lines: pa.Table) -> IntArray:
    return np.asarray(as_array(_column(lines, "kind").fill_null(0)))


def _codes(column: pa.Array | pa.ChunkedArray) -> IntArray:
    """Number a column's values from 1, with 0 for null."""
    column = encoded(column)
    distinct = column.dictionary.dictionary_encode().indices
    return np.asarray(distinct.take(column.indices).fill_null(-1), np.int64) + 1


def _groups(keys: Sequence[IntArray | BoolArray]) -> IntArray:
    """Number the distinct combinations of several keys from 0."""
    groups: IntArray = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        values = key.astype(np.int64) - int(key.min())
        if int(groups.max() + 1) * int(values.max() + 1) >= 2**62:
            groups = _codes(pa.array(groups))
        groups = groups * (values.max() + 1) + values
    return _codes(pa.array(groups)) - 1
