"""Customer look-up: the ledger, with what the live database has heard since it was written."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import UnknownCustomerError
from buyagain.ledger.attributes import attribute_columns, listed_attributes
from buyagain.ledger.building import ShardBuilder, ShardRecords
from buyagain.ledger.calendar import newest_day
from buyagain.ledger.forgotten import ForgottenIds
from buyagain.ledger.histories import Histories
from buyagain.ledger.people import merge_people
from buyagain.ledger.records import CONTACTS, Kind, day_numbers, stacked
from buyagain.ledger.shard import Shard
from buyagain.ledger.spelling import WRITTEN_PHONE, lower_case
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender.events import Events, last_taken, read_events
from buyagain.state import CustomerState, Event
from buyagain.state.facts import lines_of
from buyagain.storage.version import Contents

if TYPE_CHECKING:
    from buyagain.state.store import State

NO_FACTS = CustomerState([], frozenset(), forgotten=False, revision=0)
NETTED_HISTORIES = 4096
NO_CONTACTS = CONTACTS.empty_table()


def with_live(
    rules: Rules, out_of_stock: frozenset[str], hidden: Mapping[str, Collection[str]]
) -> Rules:
    """Add reported stock and hidden products to a caller's rules, whose own word on stock wins."""
    if out_of_stock:
        own = frozenset(rules.unavailable), frozenset(rules.available)
        rules = replace(rules, unavailable=_unavailable(*own, out_of_stock))
    if hidden := {customer: products for customer, products in hidden.items() if products}:
        for customer, products in rules.hidden.items():
            hidden[customer] = {*products, *hidden.get(customer, ())}
        rules = replace(rules, hidden=hidden)
    return rules


@lru_cache(maxsize=16)
def _unavailable(
    unavailable: frozenset[str], available: frozenset[str], reported: frozenset[str]
) -> frozenset[str]:
    return unavailable | (reported - available)


class CustomerLookup:
    """Customers as they stand now. Without a database, that is as the model knows them."""

    def __init__(self, contents: Contents, state: "State | None") -> None:
        self.ledger, self.catalogue = contents.ledger, contents.statistics.catalogue
        self.state, self.renamed, self.watermark = state, contents.renamed, contents.event_watermark
        self.after = last_taken(self.watermark, state)
        self.guests = {str(guest).lower() for guest in contents.reading.get("guests", ())}
        self.phone_region = contents.reading.get("learned", {}).get("phone_region")
        self.has_features = bool(contents.statistics.settings.features)
        self._netted: dict[bytes, Histories] = {}

    def spellings(self, name: str) -> list[str]:
        """Return the ids that a name may be stored under: an address in lower case too, and a
        phone number with its country code and without."""
        if "@" in name:
            return [name, lower_case(name)]
        if not self.phone_region or not WRITTEN_PHONE.fullmatch(name):
            return [name]
        from buyagain.ingest.customers.identity import phone_id, phone_spellings

        return [name, *phone_spellings(phone_id(name) or name, self.phone_region)]

    def stored_id(self, name: str) -> str:
        """Return the spelling that the ledger holds. A new address is put in lower case, unless
        the orders have addresses as written."""
        if len(set(spellings := self.spellings(name))) == 1:
            return name
        new = lower_case(name) if "@" in name and not self._has_capitals else name
        return next(filter(self.ledger.find, spellings), new)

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
        facts = self.state.customer(customer, self.after) if self.state else NO_FACTS
        return facts._replace(hidden=self._current(facts.hidden)) if self.renamed else facts

    def _current(self, products: Iterable[str]) -> frozenset[str]:
        return frozenset(self.renamed.get(product, product) for product in products)

    def history(self, customer: str, facts: CustomerState) -> Histories | None:
        """Return a customer's history with their events, or None if unknown or forgotten."""
        found = self.ledger.find(customer)
        if facts.forgotten or not (found or facts.events):
            return None
        shard, row = found or (None, 0)
        known = shard.histories.part(row, row + 1) if shard else Histories.blank(1)
        if not facts.events:
            return known
        if self.has_features and not shard:
            known.attributes = listed_attributes(customer, self.ledger.contacts)
        if _are_all_new(facts.events, shard, row):
            return self._extended(known, facts.events)
        # Netting takes milliseconds, so its result is kept for as long as the events stand.
        key = msgspec.msgpack.encode(facts.events)
        netted = self._netted.get(key)
        if netted is None:
            old = (
                ShardRecords(shard.lines_of(row), shard.people.slice(row, 1))
                if shard
                else ShardRecords()
            )
            builder = ShardBuilder(self.catalogue.ids, renamed=self.renamed)
            records = builder.unmerged(old, ShardRecords(lines_of(facts.events)), ShardRecords())
            if len(self._netted) >= NETTED_HISTORIES:
                self._netted.clear()
            netted = self._netted[key] = builder.build(0, records, NO_CONTACTS)[0].histories
            netted.attributes = known.attributes if len(netted) else {}
        return netted

    def _extended(self, known: Histories, sales: list[Event]) -> Histories:
        numbers = self.catalogue.numbers
        added = [
            (
                numbers[product],
                sale.day,
                line.quantity or 1.0,
                line.amount,
            )
            for sale in sales
            for line in sale.lines
            if line.quantity != 0
            and (product := self.renamed.get(line.product or "", line.product)) in numbers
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
            hidden = {one: self._current(own) for one, own in self.state.hidden().items()}
            return with_live(rules, self.state.out_of_stock(), hidden)
        return with_live(
            rules, self.state.out_of_stock(), {c: self.facts(c).hidden for c in customers}
        )

    def newest_order(self) -> int:
        """Return the day of the newest order in the ledger, or among the live ones that stand."""
        if self.state is None:
            return self.ledger.last_day
        from buyagain.state.events import since

        latest = {(e.customer, e.id): e for some in since(self.state, self.after) for _, e in some}
        days = Counter(e.day for e in latest.values() if e.kind == Kind.SALE)
        # The ledger's last days stand for all that it has.
        days.update(
            dict.fromkeys([self.ledger.last_day - 1, self.ledger.last_day], self.ledger.line_count)
        )
        return max(self.ledger.last_day, newest_day(days))

    def contacts(self) -> pa.Table:
        """Return the ledger's contacts, and the choices that the database has recorded."""
        if self.state is None:
            return self.ledger.contacts
        from buyagain.state.events import choices

        return stacked([self.ledger.contacts, choices(self.state)])

    def people(self) -> pa.Table:
        """Return everyone who has an order, live ones included, as PEOPLE."""
        people = merge_people(self.ledger.people(), self.events().people)
        return people.filter(~self.state.forgotten().among(people)) if self.state else people

    def shards(self) -> Iterator[Shard]:
        """Yield the ledger's shards with the live events, less forgotten customers."""
        return map(self.shard_reader(), range(len(self.ledger)))

    def shard_reader(self) -> Callable[[int], Shard]:
        """Read the database once, and return what gives a shard by number, from any thread."""
        builder, events, count = self.shard_builder(), self.events(), len(self.ledger)
        events.lines.ids("customer")  # united once here, not in every thread
        return lambda n: with_events(builder, n, self.ledger.shard(n), events.records(n, count))

    def events(self) -> Events:
        return read_events(self.state, self.watermark)

    def shard_builder(self) -> ShardBuilder:
        forgotten = self.state.forgotten() if self.state else ForgottenIds()
        listed = list(
            filter(attribute_columns, [self.ledger.contacts] if self.has_features else [])
        )
        return ShardBuilder(
            self.catalogue.ids, len(self.ledger), self.renamed, forgotten, listed=listed
        )


def with_events(builder: ShardBuilder, index: int, shard: Shard, events: ShardRecords) -> Shard:
    """Return a shard with its customers' events, and without the forgotten."""
    if not len(events.lines) and not builder.forgotten.among(shard.people).any():
        return shard
    records = builder.unmerged(ShardRecords(shard.lines, shard.people), events, ShardRecords())
    return builder.build(index, records, NO_CONTACTS)[0]


def _are_all_new(events: list[Event], shard: Shard | None, row: int) -> bool:
    """Whether the events are sales that nothing in the ledger could copy or undo.

    That is the usual case, and spares a request the far slower netting of all a customer's lines.
    """
    ids = {event.id for event in events if event.kind == Kind.SALE}
    if len(ids) < len(events):
        return False
    if shard is None:
        return True
    own = shard.listed[row].values
    if min(event.day for event in events) <= day_numbers(own.field("date")).max():
        return False
    if own.type.get_field_index("order") < 0:
        return True
    return ids.isdisjoint(own.field("order").to_pylist())
