"""Customer look-up: the ledger, with what the live database has heard since it was written."""

import string
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import to_day
from buyagain.errors import UnknownCustomerError
from buyagain.ledger.events import merge_events
from buyagain.ledger.histories import Histories
from buyagain.ledger.ids import codes_in
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.netting import merge_people
from buyagain.ledger.records import PEOPLE, Kind, day_numbers
from buyagain.ledger.shard import Shard
from buyagain.ledger.spool import LineSpool
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.state import CustomerState, Event, Stock
from buyagain.state.facts import lines_of, people_of
from buyagain.storage.version import Contents

if TYPE_CHECKING:
    from buyagain.state.store import State

NO_FACTS = CustomerState([], frozenset(), forgotten=False, revision=0)
NETTED_HISTORIES = 4096
# Other letters stay: `str.lower` turns the Kelvin sign into the k of somebody else's address.
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
IDS_PER_BATCH = 100_000


@dataclass
class Events:
    """Live orders and refunds, ready for a ledger.

    `watermark` names the database and the last event of an unbroken run among these. A model
    keeps it, so that its answers need only the events after that one.
    """

    lines: LineSpool = field(default_factory=LineSpool)
    people: pa.Table = field(default_factory=PEOPLE.empty_table)
    watermark: str = ""


def read_events(state: "State | None", until: int | None = None, after: int = 0) -> Events:
    """Return the events dated before `until`.

    A fit or update takes all of them every time. The database keeps them, so an export that is
    older than they are cannot lose them.
    """
    events = Events()
    if state is None:
        return events
    # One wrong date must not carry the model's day into the future. Tomorrow is today somewhere.
    until = to_day(date.today()) + 2 if until is None else until
    last, unbroken, people = after, True, []
    for batch in state.events(after):
        for sequence, event in batch:
            unbroken = unbroken and event.day < until
            last = sequence if unbroken else last
        taken = [event for _, event in batch if event.day < until]
        events.lines.add(lines_of(taken))
        people.append(people_of(taken))
    if people:
        events.people = merge_people(events.people, pa.concat_tables(people))
    events.watermark = f"{state.identity}:{last}"
    return events


@dataclass
class ForgottenIds:
    """The keyed hashes of forgotten customers, which can travel without the database."""

    digests: frozenset[str] = frozenset()
    digest: Callable[[str], str] = str

    @classmethod
    def of(cls, state: "State | None") -> Self:
        return cls(state.forgotten_digests(), state.digest) if state else cls()

    def among(self, *sources: pa.Array | Ledger) -> list[str]:
        """Return the forgotten customers among arrays of ids and ledgers."""
        found: set[str] = set()
        for source in sources if self.digests else ():
            if isinstance(source, Ledger):
                parts = (source.table(index)["customer"] for index in range(len(source)))
            else:
                parts = (
                    source[n : n + IDS_PER_BATCH] for n in range(0, len(source), IDS_PER_BATCH)
                )
            for ids in parts:
                found.update(one for one in ids.to_pylist() if self.digest(one) in self.digests)
        return sorted(found)


def with_live(rules: Rules, stock: Stock, hidden: Mapping[str, Collection[str]]) -> Rules:
    """Add reported stock and hidden products to a caller's rules, whose own word on stock wins."""
    if stock.unavailable or stock.available:
        unavailable, available = _stocked(
            frozenset(rules.unavailable), frozenset(rules.available), stock
        )
        rules = replace(rules, unavailable=unavailable, available=available)
    if hidden := {customer: products for customer, products in hidden.items() if products}:
        for customer, products in rules.hidden.items():
            hidden[customer] = {*products, *hidden.get(customer, ())}
        rules = replace(rules, hidden=hidden)
    return rules


@lru_cache(maxsize=16)
def _stocked(unavailable: frozenset[str], available: frozenset[str], stock: Stock) -> Stock:
    return Stock(unavailable | (stock.unavailable - available), available | stock.available)


class CustomerLookup:
    """Customers as they stand now. Without a database, that is as the model knows them."""

    def __init__(self, contents: Contents, state: "State | None") -> None:
        self.ledger, self.catalogue = contents.ledger, contents.statistics.catalogue
        self.state = state
        identity, _, last = contents.event_watermark.partition(":")
        self.after = int(last) if state and identity == state.identity else 0
        self._netted: dict[bytes, Histories] = {}

    def stored_id(self, customer: str) -> str:
        """Return an id as it is stored. An e-mail address is in lower case, unless the orders
        have it, or addresses in general, as written."""
        lower = customer.translate(ASCII_LOWER)
        if "@" not in customer or lower == customer or self.ledger.find(customer):
            return customer
        return lower if self.ledger.find(lower) or not self._has_capitals else customer

    @cached_property
    def _has_capitals(self) -> bool:
        ids = self.ledger.lookup(0).customers
        return bool(pc.match_substring_regex(ids, "[A-Z].*@|@.*[A-Z]").true_count)

    def known_history(self, customer: str) -> tuple[str, Histories]:
        """Return a customer's id as it is stored, and their purchases with live events."""
        stored = self.stored_id(customer)
        if (found := self.history(stored, self.facts(stored))) is None:
            raise UnknownCustomerError(
                f"The model holds no orders of customer {customer!r}. Check the id, or give their "
                "orders as a history."
            )
        return stored, found

    def facts(self, customer: str) -> CustomerState:
        """Ask the database, once, for all that it knows about a customer and the model does not."""
        return self.state.customer(customer, self.after) if self.state else NO_FACTS

    def history(self, customer: str, facts: CustomerState) -> Histories | None:
        """Return a customer's history with their events, or None if unknown or forgotten."""
        found = self.ledger.find(customer)
        if facts.forgotten or not (found or facts.events):
            return None
        shard, row = found or (None, 0)
        known = shard.histories.part(row, row + 1) if shard else Histories.blank(1)
        if not facts.events:
            return known
        if _are_all_new(facts.events, shard, row):
            return self._extended(known, facts.events)
        # Netting takes milliseconds, so its result is kept for as long as the events stand.
        key = msgspec.msgpack.encode(facts.events)
        netted = self._netted.get(key)
        if netted is None:
            lines = lines_of(facts.events)
            if shard:
                lines = merge_events(shard.lines_of(row), lines)
            people = shard.people.slice(row, 1) if shard else None
            if len(self._netted) >= NETTED_HISTORIES:
                self._netted.clear()
            netted = self._netted[key] = Shard.build(lines, people, self.catalogue.ids).histories
        return netted

    def _extended(self, known: Histories, sales: list[Event]) -> Histories:
        numbers = self.catalogue.numbers
        added = [
            (numbers[line.product], sale.day, line.quantity or 1.0, line.amount)
            for sale in sales
            for line in sale.lines
            if line.product in numbers
        ]
        if not added:
            return known
        old = known.products, known.days, known.quantities, known.amounts
        columns = list(map(np.concatenate, zip(old, np.array(added, np.float64).T, strict=True)))
        return known.with_lines(np.zeros(len(columns[0]), np.int32), *columns)

    def rules(self, rules: Rules = NO_RULES, customers: Iterable[str] | None = None) -> Rules:
        """Return the rules with the stock added, and what the customers, or all, have hidden."""
        if self.state is None:
            return rules
        if customers is None:
            return with_live(rules, self.state.stock(), self.state.hidden())
        return with_live(rules, self.state.stock(), {c: self.facts(c).hidden for c in customers})

    def shards(self, until: int | None = None) -> Iterator[Shard]:
        """Yield the ledger's shards with the events before `until`, less forgotten customers."""
        return map(self.shard_reader(until), range(len(self.ledger)))

    def shard_reader(self, until: int | None = None) -> Callable[[int], Shard]:
        """Read the database once, and return what gives a shard by number, from any thread."""
        events = read_events(self.state, until, self.after)
        gone = ForgottenIds.of(self.state).among(self.ledger)
        events.lines.ids("customer")  # united once here, not in every thread

        def read(index: int) -> Shard:
            shard, new = self.ledger.shard(index), events.lines.shard(index, len(self.ledger))
            return with_events(shard, new, events.people, gone, self.catalogue.ids)

        return read


def with_events(
    shard: Shard, events: pa.Table, people: pa.Table, gone: list[str], products: pa.Array
) -> Shard:
    """Return a shard with its customers' events, and without the customers who are `gone`."""
    if not len(events) and not len(gone):
        return shard
    lines = merge_events(shard.lines, events)
    lines = lines.filter(codes_in(lines["customer"], pa.array(gone, pa.string())) < 0)
    return Shard.build(lines, merge_people(shard.people, people), products)


def _are_all_new(events: list[Event], shard: Shard | None, row: int) -> bool:
    """Whether the events are sales that nothing in the ledger could copy or undo.

    That is the usual case, and spares a request the far slower netting of all a customer's lines.
    """
    if any(event.kind != Kind.SALE for event in events):
        return False
    if shard is None:
        return True
    own = shard.listed[row].values
    if min(event.day for event in events) <= day_numbers(own.field("date")).max():
        return False
    if own.type.get_field_index("order") < 0:
        return True
    return {event.id for event in events}.isdisjoint(own.field("order").to_pylist())
