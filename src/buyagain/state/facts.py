"""What goes into the live database and comes out of it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from buyagain.days import to_day
from buyagain.errors import UsageError
from buyagain.ledger.records import LINES, PEOPLE, Kind

# Two ids make one key, and PostgreSQL indexes no key above about 2,700 bytes.
MAX_ID_BYTES = 1000


class Line(msgspec.Struct, frozen=True, array_like=True):
    """One product of an order or refund. A null means what it means in `orders.lines`."""

    product: str | None
    quantity: float | None = None
    amount: float | None = None
    subscription: bool | None = None


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """One copy of an order, or of a refund.

    `id` is the order's id as exports write it. A refund has an id of its own and names its order
    in `refers_to`; without lines it undoes all of it. `updated_at` says when the shop made this
    copy, so that one delivered late cannot replace a newer. The database sets `seen`.
    """

    customer: str
    id: str
    day: int
    lines: list[Line] = []
    kind: Kind = Kind.SALE
    refers_to: str | None = None
    updated_at: datetime | None = None
    email: str | None = None
    consent: bool | None = None
    seen: int | None = None

    def replacing(self, stored: "Event | None", today: int) -> "Event | None":
        """Return what to store when this copy arrives, or None if it brings nothing new."""
        if stored is not None and not self._supersedes(stored):
            return None
        # `seen` decides between this copy and an export's: the one that knew more days wins.
        if self.updated_at is not None:
            known = to_day(self.updated_at)
        else:
            known = today if stored or self.kind == Kind.VOID else self.day
        newest = replace(self, seen=max(known, self.day, (stored and stored.seen) or self.day))
        if stored and self.kind == Kind.VOID and not self.lines:
            # An export without order ids can recognise the cancelled order only by these.
            return replace(newest, day=stored.day, lines=stored.lines)
        return newest

    def _supersedes(self, stored: "Event") -> bool:
        if self.updated_at and stored.updated_at and self.updated_at != stored.updated_at:
            return self.updated_at.timestamp() > stored.updated_at.timestamp()
        # With nothing to date the copies, a sale after its cancellation is a late retry.
        return stored.kind != Kind.VOID and replace(self, seen=stored.seen) != stored


class CustomerState(NamedTuple):
    events: list[Event]
    hidden: frozenset[str]
    forgotten: bool
    revision: int


class Stock(NamedTuple):
    """The products whose stock was reported. These overrule the catalogue's `available`."""

    unavailable: frozenset[str] = frozenset()
    available: frozenset[str] = frozenset()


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


def lines_of(events: Iterable[Event]) -> pa.Table:
    """Return the events as a table of LINES."""
    rows = [
        {
            "customer": event.customer,
            "product": line.product,
            "date": event.day,
            "quantity": line.quantity,
            "amount": line.amount,
            "order": event.id,
            "kind": event.kind,
            "refers_to": event.refers_to,
            "subscription": line.subscription,
            "seen": event.seen,
        }
        for event in events
        for line in event.lines or [Line(None)]
    ]
    return pa.Table.from_pylist(rows, LINES)


def people_of(events: Iterable[Event]) -> pa.Table:
    """Return a table of PEOPLE with each customer's latest e-mail address and consent."""
    people: dict[str, dict[str, object]] = {}
    for event in sorted(events, key=lambda event: event.day):
        facts = {"email": event.email, "consent": event.consent}
        if given := {name: value for name, value in facts.items() if value is not None}:
            person = people.setdefault(event.customer, {"customer": event.customer})
            person.update(given, as_of=event.day)
    return pa.Table.from_pylist(list(people.values()), PEOPLE)
