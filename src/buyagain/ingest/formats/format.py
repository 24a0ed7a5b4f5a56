"""What a format declares, and how a table's columns are matched to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from buyagain.arrays import BoolArray
from buyagain.ingest.cells import Cells
from buyagain.ingest.sources.table import normalize_name

# A role is what a column means. Cleaning knows these, and a format may add its own:
#   customer, email, phone, other_phone     who bought
#   product, name, variant, category, variant_id     what
#   date, instant (a UTC stamp, used with a time zone), cancelled_at     when
#   quantity, amount, price, discount     how much
#   order, status, refers_to, returned, subscription, consent, age, gender
NUMBERS = ("quantity", "amount", "price", "discount", "cancelled", "refunded", "total", "age")
DATES = ("date", "instant", "cancelled_at")


@dataclass(frozen=True, eq=False)
class Format:
    """One kind of export. Column names match in any letter case; "a|b" means a, or else b."""

    name: str
    title: str
    # Columns that together only this format has.
    signature: tuple[str, ...]
    columns: Mapping[str, str]
    # The roles that can name the customer, best first.
    identity: tuple[str, ...] = ("email", "phone", "other_phone", "customer")
    # The statuses of orders that do not count, as a pattern.
    void: str = r"cancell?ed|void(ed)?|failed|declined|(fully[ _-])?refunded"
    # Order-level roles, which an export may fill on only one of the order's rows.
    order_fields: tuple[str, ...] = ("customer", "email", "phone", "other_phone", "date", "status")
    # Whether those values may be in another file, as a refund's customer is.
    orders_span_files: bool = False
    # Whether ids are kept as written and every product counts.
    verbatim: bool = False
    # Whether a file holds each of its orders whole, so that a later copy can remove a line.
    whole_orders: bool = True
    # Whether times without a zone are the shop's own, rather than UTC.
    local_time: bool = True
    # Runs on text, before anything else: for rows that hold several lines.
    unpack: Callable[[Cells], Cells] | None = None
    # Runs once numbers and dates are read, and returns the roles that it changes.
    adjust: Callable[[Cells], Cells] | None = None
    # Rows that are not order lines, by reason.
    drop_rules: Mapping[str, Callable[[Cells], BoolArray]] = field(default_factory=dict)
    no_customer_advice: str = "Name it with --customer-column NAME."

    def fits(self, names: list[str]) -> bool:
        return all(find_column(choices, names) is not None for choices in self.signature)


def find_column(choices: str, names: list[str]) -> int | None:
    """Return the position of the first of "a|b|c" that is among a table's column names."""
    keys = [normalize_name(name) for name in names]
    return next((keys.index(c) for c in map(normalize_name, choices.split("|")) if c in keys), None)


def assign_columns(
    columns: Mapping[str, str], names: list[str], taken: dict[str, int]
) -> dict[str, int]:
    """Give each role a column, beyond the roles in `taken`. No column is given out twice."""
    positions = dict(taken)
    for role, choices in columns.items():
        free = ["" if at in positions.values() else name for at, name in enumerate(names)]
        if role not in positions and (position := find_column(choices, free)) is not None:
            positions[role] = position
    return positions
