"""Recording live orders and refunds. The merge's own rule says whether one brings anything new."""

import operator
from collections.abc import Iterable
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from buyagain.days import to_day
from buyagain.ledger.copies import (
    FIRST_FILE,
    LEDGER,
    Copy,
    Files,
    Register,
    copies_of,
    follow_moved_orders,
)
from buyagain.ledger.merge import as_rows, from_source
from buyagain.ledger.records import Kind
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.state import Event, Line, erasures
from buyagain.state import events as log
from buyagain.state.facts import check_ids, rows_of
from buyagain.state.store import Outcome, State

if TYPE_CHECKING:
    from sqlalchemy import Connection

# As an event's day: that of the copy on record, or else today.
UNDATED = 0


def record(
    lookup: CustomerLookup, events: Iterable[Event], today: int | None = None
) -> list[Outcome]:
    """Store events, all or none. Each counts once, however often it is sent."""
    assert lookup.state is not None
    with lookup.state.writing() as connection:
        recorder = _Recorder(lookup, lookup.state, connection, today or to_day(date.today()))
        return list(map(recorder.record, events))


def deletion_of(lookup: CustomerLookup, shop_id: int) -> Event | None:
    """Return the cancellation of the order with the shop's internal number, if it is known."""
    assert lookup.state is not None
    if event := log.with_shop_id(lookup.state, shop_id):
        return Event(event.customer, event.id, UNDATED, kind=Kind.VOID, shop_id=shop_id)
    for customer in _customers_with(lookup, "shop_id", shop_id):
        for line in _ledger_rows(lookup, customer):
            if line["shop_id"] == shop_id and not line["replaced"]:
                return Event(customer, line["order"], UNDATED, kind=Kind.VOID, shop_id=shop_id)
    return None


class _Recorder:
    def __init__(
        self, lookup: CustomerLookup, state: State, connection: "Connection", today: int
    ) -> None:
        self.lookup, self.state, self.connection, self.today = lookup, state, connection, today

    def record(self, event: Event) -> Outcome:
        check_ids(event.customer, event.id, event.refers_to)
        if event.customer.lower() in self.lookup.guests:
            return "ignored"
        if self._is_erased(event):
            return "forgotten"
        reported = log.of_order(self.connection, event.order, self.lookup.after)
        copies = self._on_record(event, reported)
        orders = Register((copy for copy in copies if not copy.is_refund), Files())
        register = orders
        if event.kind == Kind.RETURN:
            refunds = [copy for copy in copies if copy.is_refund]
            follow_moved_orders([*refunds, own := self._copy_of(event)], orders.copies)
            event, register = replace(event, customer=own["customer"]), Register(refunds, Files())
        standing = [copy for copy in register.copies if not copy["replaced"]]
        event = self._completed(event, standing)
        new = self._copy_of(event)
        if any(_tells_all(old, new) for old in standing):
            return "duplicate"
        is_known = any(old.says_the_same(new) for old in standing)
        register.receive([new])
        if not is_known and new not in register.predecessors:
            return "duplicate"
        for old in register.predecessors.get(new, ()):
            if old["customer"] != event.customer:
                self._move(event, old, [copy for copy in copies if copy.is_refund])
        log.append(self.state, self.connection, event)
        return "recorded"

    def _is_erased(self, event: Event) -> bool:
        """An order with the box ticked, from after an erasure, brings its customer back."""
        names, day = [*filter(None, [event.customer, event.email])], event.day or self.today
        forgotten = self.state.forgotten(self.connection, *names)
        if back := forgotten.returning(names, day, bool(event.consent)):
            erasures.readmit(self.state, self.connection, back)
            return False
        return any(day <= one.out_through for one in forgotten.erasures.values())

    def _on_record(self, event: Event, reported: list[Event]) -> list[Copy]:
        """Return the copies of the event's order, and of its refunds, whoever holds them."""

        def rows(customers: Iterable[str]) -> list[dict[str, Any]]:
            return [row for one in customers for row in _ledger_rows(self.lookup, one, event.order)]

        found = rows([event.customer])
        if all(row["replaced"] for row in found):
            days = {row["date"] for row in found} | {event.day} | {one.day for one in reported}
            for day in days - {UNDATED}:
                if day <= self.lookup.ledger.last_day:
                    others = _customers_with(self.lookup, "date", day, event.order)
                    found += rows(set(others) - {row["customer"] for row in found})
        return copies_of(found + self._renamed(rows_of(reported)))

    def _completed(self, event: Event, standing: list[Copy]) -> Event:
        """Take what the event leaves out from the copy on record, and note how new it is."""
        old = next(
            (c for c in standing if (c["customer"], c.order) == (event.customer, event.id)), None
        )
        if event.day == UNDATED:
            event = replace(event, day=old.day if old else self.today)
        if old and event.kind == Kind.VOID and not event.lines:
            # An export without order ids can recognise the cancelled order only by these.
            event = replace(event, lines=_lines_of(old))
        made = self.today if event.updated_at is None else min(to_day(event.updated_at), self.today)
        return replace(event, seen=max(made, event.day))

    def _move(self, event: Event, old: Copy, refunds: list[Copy]) -> None:
        """Tell both customers' own events of a move, since a look-up reads those of one alone."""
        if old.units:
            just_before = event.updated_at and event.updated_at - timedelta(microseconds=1)
            emptied = Event(old["customer"], event.id, event.day, _lines_of(old), Kind.UNPAID)
            log.append(
                self.state,
                self.connection,
                replace(emptied, updated_at=just_before, seen=event.seen),
            )
        for refund in refunds:
            if refund["customer"] == old["customer"] and refund["live"] and not refund["replaced"]:
                moved = Event(
                    event.customer,
                    refund.order,
                    refund.day,
                    _lines_of(refund),
                    Kind.RETURN,
                    event.id,
                )
                log.append(self.state, self.connection, moved)

    def _copy_of(self, event: Event) -> Copy:
        return Copy(self._renamed(rows_of([event], FIRST_FILE - 1)))

    def _renamed(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        renamed = self.lookup.renamed
        return [row | {"product": renamed.get(row["product"], row["product"])} for row in rows]


def _tells_all(old: Copy, new: Copy) -> bool:
    """Whether an equal copy was reported before, no older and with the same amounts."""
    if not (old["live"] and old.says_the_same(new)) or (new["updated_at"] or 0) > (
        old["updated_at"] or 0
    ):
        return False
    said = (
        {(row["product"], row["amount"], row["subscription"] or None) for row in c.lines}
        for c in (old, new)
    )
    return bool(new["updated_at"] or new["amount"] is None or operator.eq(*said))


def _lines_of(copy: Copy) -> list[Line]:
    return [Line(row["product"], row["quantity"]) for row in copy.lines if row["product"]]


def _ledger_rows(
    lookup: CustomerLookup, customer: str, order: str | None = None
) -> list[dict[str, Any]]:
    """Return a customer's lines in the ledger: all, or those of one order and its refunds."""
    shard, row = lookup.ledger.find(customer) or (None, 0)
    if shard is None or shard.listed.type.value_type.get_field_index("order") < 0:
        return []
    if order is not None and order not in shard.listed[row].values.field("order").to_pylist():
        return []
    rows = as_rows(from_source(shard.lines_of(row), LEDGER))
    return [row for row in rows if order is None or order == (row["refers_to"] or row["order"])]


def _customers_with(
    lookup: CustomerLookup, column: str, value: int, order: str | None = None
) -> list[str]:
    """Search the whole ledger for lines with a number in one column, and perhaps an order id."""
    found = []
    for shard in map(lookup.ledger.lookup, range(len(lookup.ledger))):
        lines = shard.listed.values
        if {column, "order"} <= {field.name for field in lines.type}:
            cells = lines.field(column)
            rows = pc.indices_nonzero(pc.equal(cells, pa.scalar(value, cells.type)))
            if order is not None:
                rows = rows.filter(pc.equal(lines.field("order").take(rows), order))
            owners = np.searchsorted(shard.listed.offsets, rows.cast(pa.int64()), "right") - 1
            found += shard.customers.take(np.unique(owners)).to_pylist()
    return found
