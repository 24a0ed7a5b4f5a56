"""What goes into the live database and comes out of it."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ledger.copies import FIRST_EVENT
from buyagain.ledger.people import recency
from buyagain.ledger.records import LINES, PEOPLE, Kind

# Two ids make one key, and PostgreSQL indexes no key above about 2,700 bytes.
MAX_ID_BYTES = 1000
_NO_VALUES: dict[str, Any] = dict.fromkeys(LINES.names)
_SOURCED_LINES = LINES.append(pa.field("source", pa.int32()))


class Line(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """One product of an order or refund, stored by position. Nulls mean what they do in LINES."""

    product: str | None
    quantity: float | None = None
    amount: float | None = None
    subscription: bool | None = None
    # For the catalogue.
    name: str | None = None
    variant_id: str | None = None


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """One copy of an order, or of a refund, as it was reported.

    `id` is the order's id as exports write it. A refund has an id of its own and names its order
    in `refers_to`; without lines it undoes all of it. The other fields are those of LINES.
    """

    customer: str = msgspec.field(name="customer")
    id: str = msgspec.field(name="id")
    day: int = msgspec.field(name="day")
    lines: list[Line] = msgspec.field(name="lines", default_factory=list)
    kind: Kind = msgspec.field(name="kind", default=Kind.SALE)
    refers_to: str | None = msgspec.field(name="refers_to", default=None)
    updated_at: datetime | None = msgspec.field(name="updated_at", default=None)
    email: str | None = msgspec.field(name="email", default=None)
    consent: bool | None = msgspec.field(name="consent", default=None)
    seen: int | None = msgspec.field(name="seen", default=None)
    shop_id: int | None = msgspec.field(name="shop_id", default=None)

    @property
    def order(self) -> str:
        return self.refers_to or self.id


class Item(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A product as a message names it, stored by position."""

    product: str
    probability: float
    runs_out: int
    last_day: int  # of the purchase that it follows from
    quantity: int
    reason: str


class Fate(StrEnum):
    """What has become of a message."""

    OWED = "owed"
    ATTEMPTED = "attempted"  # it may or may not have arrived, so it is still owed
    DECLINED = "declined"  # by a receiver that may be at fault itself, so it is still owed
    SENT = "sent"
    LISTED = "listed"  # in a file that arrived
    HELD_OUT = "held out"
    REJECTED = "rejected"
    GIVEN_UP = "given up"  # attempted, and then no longer wanted
    ASSUMED = "assumed"  # to have gone out, in days whose record was lost


OWED = Fate.OWED, Fate.ATTEMPTED, Fate.DECLINED


class Message(msgspec.Struct, frozen=True, gc=False):
    id: str
    customer: str
    day: int
    held_out: bool
    items: list[Item]
    kind: str
    address: str | None = None
    outcome: Fate = Fate.OWED
    failures: int = 0  # runs in which it failed while others went through


class CustomerState(NamedTuple):
    events: list[Event]
    hidden: frozenset[str]
    forgotten: bool
    revision: int


def is_storable(text: str) -> bool:
    """Whether both databases can hold the text as a key."""
    try:
        return "\0" not in text and len(text.encode()) <= MAX_ID_BYTES
    except UnicodeEncodeError:
        return False


def check_ids(*ids: str | None) -> None:
    for text in ids:
        if text is not None and not (text and is_storable(text)):
            raise UsageError(
                f"{text[:40]!r} cannot be stored as an id. Use 1 to {MAX_ID_BYTES} bytes of "
                "text without NUL characters."
            )


def microseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6)


def rows_of(events: Iterable[Event], first_source: int = FIRST_EVENT) -> list[dict[str, Any]]:
    """Return the events as rows of LINES, each event being a source of its own."""
    rows = []
    for source, event in enumerate(events, first_source):
        shared = _NO_VALUES | {
            "customer": event.customer,
            "date": event.day,
            "order": event.id,
            "refers_to": event.refers_to,
            "shop_id": event.shop_id,
            "seen": event.seen or event.day,
            "updated_at": event.updated_at and microseconds(event.updated_at),
            "live": True,
            "source": source,
        }
        for line in event.lines or [Line(None)]:
            is_empty = event.kind == Kind.SALE and line.quantity == 0
            own = {"product": line.product, "quantity": line.quantity, "amount": line.amount}
            own |= {"kind": Kind.UNPAID if is_empty else event.kind}
            rows.append(shared | own | {"subscription": line.subscription})
    return rows


def lines_of(events: Iterable[Event], first_source: int = FIRST_EVENT) -> pa.Table:
    return pa.Table.from_pylist(rows_of(events, first_source), _SOURCED_LINES)


def people_of(events: Iterable[Event], first: int = 0) -> pa.Table:
    """Return a row of PEOPLE for each event that gives an address or a tick box."""
    rows = [
        {"customer": one.customer, "email": one.email, "consent": one.consent, "as_of": one.day}
        | {"recency": one.email and int(recency(one.day, one.seen or one.day, place))}
        for place, one in enumerate(events, first)
        if one.email or one.consent is not None
    ]
    return pa.Table.from_pylist(rows, PEOPLE)


def products_of(events: Iterable[Event]) -> dict[str, dict[str, str | None]]:
    """Return a row of PRODUCTS for each product that an event describes."""
    return {
        line.product: {"product": line.product, "name": line.name, "variant_id": line.variant_id}
        for event in events
        for line in event.lines
        if line.product and (line.name or line.variant_id)
    }
