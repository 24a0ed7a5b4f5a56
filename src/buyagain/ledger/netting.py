"""Take returns off the purchases that they undo. It needs each customer's lines whole."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.ledger.ids import sorted_codes, value_codes
from buyagain.ledger.records import (
    PAID_PURCHASES,
    PURCHASES,
    Kind,
    column_of,
    day_numbers,
    kinds_of,
    standing,
)
from buyagain.numeric.arrays import FloatArray, IntArray, order_by
from buyagain.output.frames import as_array, decoded

# What is left of a purchase after fractional returns can be rounding error alone.
NOTHING = 1e-9
SETTLED = ("customer", "product", "date", "quantity", "amount")


def settle(lines: pa.Table) -> pa.Table:
    """Return the sales, and a negative row for each part of a sale that came back.

    A negative row is dated on the day of its sale; `known` is the day of the return.
    As among lines, a quantity that is null or absent means 1.
    """
    lines = standing(lines)
    rows = lines.select([name for name in SETTLED if name in lines.column_names])
    if "kind" not in lines.column_names or not (kinds := kinds_of(lines)).any():
        return rows
    sales = rows.filter(kinds == Kind.SALE)
    matches = _match_returns(lines, kinds)
    if not matches:
        return sales
    sold, returns, units = map(np.array, zip(*matches, strict=True))
    bought = rows.take(sold)
    amounts = pc.multiply(pc.divide(column_of(bought, "amount"), _quantities(bought)), -units)
    columns = [*bought.columns[:3], -units, amounts, lines["date"].take(returns)]
    undone = pa.table(columns, [*SETTLED, "known"])
    return pa.concat_tables([sales, undone], promote_options="default").combine_chunks()


def purchases(lines: pa.Table, amounts: bool = False) -> pa.Table:
    """Return what was bought and kept: one row per customer, product and day, in that order.

    With `amounts`, a last column has what was paid, or null if one of the lines does not say.
    """
    rows, schema = settle(lines), PAID_PURCHASES if amounts else PURCHASES
    if not len(rows):
        return schema.empty_table()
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
    if amounts:
        paid = as_array(column_of(rows, "amount")).to_numpy(zero_copy_only=False)
        columns.append(
            pa.array(np.add.reduceat(paid[order], starts)[kept].round(6), from_pandas=True)
        )
    return pa.table(columns, names=schema.names)


@dataclass(slots=True)
class _Line:
    row: int
    customer: int
    product: int  # 0 if the line names none
    day: int
    units: float | None
    order: str | None
    refers_to: str | None
    seen: int | None
    net_until: int | None
    refunded: float | None
    kind: int

    @property
    def is_refund_of_its_own(self) -> bool:
        """Whether it has an id apart from its order's, as a refund from the shop itself has."""
        return bool(self.order) and self.refers_to not in (None, self.order)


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

    _count_refunds_once(returns, sales)
    matches = []
    for back in returns:
        wanted = np.inf if back.units is None or not back.product else back.units
        for sale in reversed(_undone_by(back, sales[back.customer, back.product])):
            if (units := min(wanted, sale.units or 0.0)) > NOTHING:
                matches.append((sale.row, back.row, units))
                sale.units, wanted = (sale.units or 0.0) - units, wanted - units
    return matches


def _count_refunds_once(returns: list[_Line], sales: dict[tuple[int, int], list[_Line]]) -> None:
    """Take off each reported refund the units that an export has already accounted for."""
    reported, exported = [], defaultdict(list)
    for back in returns:
        if back.units is not None and back.is_refund_of_its_own:
            reported.append(back)
        elif back.units is not None:
            # `refunded` counts down the units not yet matched with a reported refund.
            exported[back.customer, back.product].append(replace(back, refunded=back.units))
    for back in reported:
        key, order = (back.customer, back.product), back.refers_to
        net = [sale for sale in sales[key] if sale.order == order and sale.net_until]
        other_orders = {sale.order for sale in sales[key]} - {order, None}
        same = [
            other
            for other in exported[key]
            if (
                other.day == back.day
                and other.refers_to in (None, order)
                and other.order not in other_orders
            )
            or ((other.refers_to or other.order) == order and (other.seen or other.day) >= back.day)
        ]
        for other in net + same:
            units = min(back.units or 0.0, other.refunded or 0.0)
            back.units, other.refunded = (back.units or 0.0) - units, (other.refunded or 0) - units
        if any(back.day < (sale.net_until or 0) for sale in net):
            back.units = 0.0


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
    customers, products = value_codes(lines["customer"]), value_codes(lines["product"])
    returned, pairs = kinds == Kind.RETURN, customers * (products.max() + 1) + products
    near = np.isin(pairs, pairs[returned])
    rows = np.flatnonzero(near | np.isin(customers, customers[returned & (products == 0)]))
    names = ["date", "order", "refers_to", "quantity", "amount"]
    chosen = pa.table({name: decoded(column_of(lines, name).take(rows)) for name in names})
    order = pc.sort_indices(chosen, [(name, "ascending") for name in names]).to_numpy()
    rows, chosen = rows[order], chosen.take(order)
    numbers = [rows, customers[rows], products[rows], day_numbers(chosen["date"])]
    cells = [chosen[name].to_pylist() for name in ("quantity", "order", "refers_to")]
    for name, kind in (("seen", pa.int32()), ("net_until", pa.int32()), ("refunded", pa.float64())):
        cells.append(column_of(lines, name).take(rows).cast(kind).to_pylist())
    return list(map(_Line, *(column.tolist() for column in numbers), *cells, kinds[rows].tolist()))


def _quantities(lines: pa.Table) -> FloatArray:
    return np.asarray(as_array(column_of(lines, "quantity").fill_null(1.0)))
