"""What a format declares, and how a table's columns are matched to it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from buyagain.ingest.parsing.cells import Cells
from buyagain.ingest.parsing.statuses import status_kind
from buyagain.ingest.sources.table import normalize_name
from buyagain.ledger.records import Kind
from buyagain.numeric.arrays import BoolArray

# A role is what a column means. Cleaning knows these, and a format may add its own:
#   customer, email, phone, other_phone, shipping_phone, customer_name, buyer_name     who bought
#   product, listing (an id for lines without a SKU), name, variant, category, variant_id     what
#   vendor, ships     whether it is goods
#   payment_status, status_or_region, void     whether it counts, beside `status`
#   date, instant (a UTC stamp, used with a time zone), cancelled_at     when
#   quantity, amount, price, discount     how much
#   order, shop_id, status, refers_to, returned, subscription, consent, refusal, age, gender
NUMBERS = ("quantity", "amount", "price", "discount", "cancelled", "refunded", "total", "age")
DATES = ("date", "instant", "cancelled_at")
PHONES = ("phone", "other_phone", "shipping_phone")
STATUSES = ("status", "payment_status", "status_or_region")
# WooCommerce's variant id for a product that has no variants.
NO_VARIANT = r"0([.,]00?)?"

# A time zone, currency or unit after a column's name, as in "Date (UTC)" and "Price [€]".
_UNIT = re.compile(r"(?i) ?[(\[]([a-z]{3}|[ce]est|[$€£¥]|r\$|(utc|gmt)[-+\d:]+|units?)[)\]]$")


@dataclass(frozen=True, eq=False)
class Format:
    """One kind of export. Column names match in any letter case; "a|b" means a, or else b."""

    name: str
    title: str
    # Columns that together only this format has.
    signature: tuple[str, ...]
    columns: Mapping[str, str]
    # The roles that can name the customer, best first.
    identity: tuple[str, ...] = ("email", *PHONES, "customer")
    # Patterns of the statuses that mean something else here than in statuses.py, or are not there.
    void: str = ""
    unpaid: str = ""
    sale: str = ""
    # Order-level roles, which an export may fill on only one of the order's rows.
    order_fields: tuple[str, ...] = ("customer", "email", *PHONES, "date", *STATUSES)
    # Whether those values may be in another file, as a refund's customer is.
    orders_span_files: bool = False
    # Whether ids are kept as written and every product counts.
    verbatim: bool = False
    # Whether `customer` holds names, in which letter case and spacing mean nothing.
    named_customers: bool = False
    # Whether a file holds each of its orders whole, so that a later copy can remove a line.
    whole_orders: bool = True
    # The quantity columns that have refunds taken off already.
    net_quantities: str = ""
    # Whether times without a zone are the shop's own, rather than UTC.
    local_time: bool = True
    # How the export writes 01/02/2025, for a file whose own dates do not show it.
    day_first: bool | None = None
    # Runs on text, before anything else: for rows that hold several lines.
    unpack: Callable[[Cells], Cells] | None = None
    # Runs once numbers and dates are read, and returns the roles that it changes.
    adjust: Callable[[Cells], Cells] | None = None
    # Rows that are not order lines, by reason.
    drop_rules: Mapping[str, Callable[[Cells], BoolArray]] = field(default_factory=dict)
    no_customer_advice: str = "Name it with --customer-column NAME."

    def is_net(self, columns: Mapping[str, str]) -> bool:
        """Say whether quantities are net of refunds, given each role's column."""
        names = [columns[role] for role in ("quantity", "refunded") if role in columns]
        return bool(self.net_quantities) and find_column(self.net_quantities, names) is not None

    def fits(self, names: list[str]) -> bool:
        return all(find_column(choices, names) is not None for choices in self.signature)

    def kind_of(self, status: str) -> Kind | None:
        """Return SALE, VOID or UNPAID, or None for a status that is not known."""
        own = {Kind.VOID: self.void, Kind.UNPAID: self.unpaid, Kind.SALE: self.sale}
        for kind, pattern in own.items():
            if pattern and re.fullmatch(pattern, status, re.I):
                return kind
        return status_kind(status)


def find_column(choices: str, names: list[str]) -> int | None:
    """Return the position of the first of "a|b|c" that is among a table's column names."""
    positions = _positions_by_name(tuple(names))
    return next((positions[name] for name in _normalized(choices) if name in positions), None)


@lru_cache(maxsize=256)
def _positions_by_name(names: tuple[str, ...]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in [*enumerate(names), *enumerate(_UNIT.sub("", name) for name in names)]:
        positions.setdefault(normalize_name(name), position)
    return positions


@lru_cache(maxsize=256)
def _normalized(choices: str) -> list[str]:
    return [normalize_name(name) for name in choices.split("|")]


def assign_columns(
    columns: Mapping[str, str], names: list[str], taken: dict[str, int]
) -> dict[str, int]:
    """Give each role a column, beyond the roles in `taken`. No column is given out twice."""
    positions, by_name = dict(taken), _positions_by_name(tuple(names))
    for role, choices in columns.items():
        found = (by_name[name] for name in _normalized(choices) if name in by_name)
        free = (position for position in found if position not in positions.values())
        if role not in positions and (position := next(free, None)) is not None:
            positions[role] = position
    return positions
