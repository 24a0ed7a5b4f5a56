"""Reading and writing a shop's live facts."""

import itertools
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

import msgspec
import sqlalchemy as sa

from buyagain.errors import UsageError
from buyagain.ledger.forgotten import BARRED, Erasure, ForgottenIds, Standing
from buyagain.state import tables
from buyagain.state.database import Database, SQLite
from buyagain.state.facts import CustomerState, Event, check_ids, is_storable
from buyagain.storage.safeguards import Witness

Value = TypeVar("Value")
Outcome = Literal["recorded", "duplicate", "forgotten", "ignored"]

ROWS_PER_BATCH = 10_000

MAX_HIDDEN = 1_000

decode_event = msgspec.json.Decoder(Event).decode
_EVENT, _HIDDEN, _FORGOTTEN, _REVISION = range(4)
_value, _now = tables.counters.c.value, sa.bindparam("now", type_=sa.BigInteger)
IS_BARRED = tables.forgotten.c.standing.in_([sa.literal_column(f"'{one}'") for one in BARRED])
_RAISE_COUNTER = (
    tables.counters.update()
    .filter_by(name=sa.bindparam("counter"))
    .values(value=sa.case((_value < _now, _now), else_=_value + 1))
    .returning(_value)
)


def chunks(items: Iterable[Value], size: int = ROWS_PER_BATCH) -> Iterator[list[Value]]:
    """Cut a long list of keys into pieces that fit in one query."""
    rest = iter(items)
    while chunk := list(itertools.islice(rest, size)):
        yield chunk


class State:
    """One shop's live database. Threads may share it; processes each open their own."""

    def __init__(
        self, database: Database, folder: Path | None = None, like: Witness | None = None
    ) -> None:
        """A new database becomes the one that it is `like`, so that erasures can be put back."""
        self.database, self.folder, like = database, folder, like or Witness()
        self.is_local = isinstance(database, SQLite)
        self.reading, self.insert = database.reading, database.insert
        self.identity = self.secret("identity", like.identity).hex()
        self.key = self.secret("forgotten", like.key)
        self.digest = ForgottenIds(key=self.key).digest
        self._cache: dict[object, tuple[int, Any]] = {}
        self._customer_sql, self._revision_sql = (
            str(query.compile(database.engine)) for query in _frequent_queries()
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def writing(self, announce: bool = False) -> Iterator[sa.Connection]:
        """Open a durable transaction. `announce` tells every worker to reload what it cached."""
        with self.database.writing() as connection:
            if announce:
                self.count(connection, "revision")
            yield connection

    def setting(self, name: str) -> str | None:
        with self.reading() as connection:
            value: str | None = connection.scalar(
                sa.select(tables.settings.c.value).filter_by(name=name)
            )
        return value

    def store(self, name: str, value: str) -> None:
        with self.writing() as connection:
            connection.execute(tables.settings.delete().filter_by(name=name))
            connection.execute(tables.settings.insert(), {"name": name, "value": value})

    def secret(self, name: str, first: str = "") -> bytes:
        """Return 32 bytes that are made once, at random, and are the same for every replica."""
        if (value := self.setting(name)) is None:
            with self.writing() as connection:
                made = {"name": name, "value": first or secrets.token_hex(32)}
                connection.execute(self.insert(tables.settings).on_conflict_do_nothing(), made)
        return bytes.fromhex(value or self.setting(name) or "")

    def customer(self, customer: str, after: int = 0) -> CustomerState:
        """Return a customer's hidden products, and their events after a sequence number."""
        key = customer if is_storable(customer) else ""
        asked = {"customer": key, "after": after, "digest": self.digest(customer)}
        found: tuple[list[str], ...] = ([], [], [], [])
        for part, _, text in sorted(self.database.fetch(self._customer_sql, asked)):
            found[part].append(text)
        return CustomerState(
            [decode_event(body) for body in found[_EVENT]],
            frozenset(found[_HIDDEN]),
            bool(found[_FORGOTTEN]),
            int(found[_REVISION][0]),
        )

    def revision(self) -> int:
        """Return a number that moves whenever stock or experiments change."""
        return int(self.database.fetch(self._revision_sql, {})[0][-1])

    def cached(self, load: Callable[["State"], Value], revision: int | None = None) -> Value:
        """Return `load(self)`, calling it again only once the revision has moved."""
        revision = self.revision() if revision is None else revision
        kept = self._cache.get(load)
        if kept is None or kept[0] != revision:
            kept = self._cache[load] = revision, load(self)
        return cast(Value, kept[1])

    def set_stock(self, available: Mapping[str, bool]) -> None:
        check_ids(*available)
        if not available:
            return
        insert = self.insert(tables.stock)
        with self.writing(announce=True) as connection:
            connection.execute(
                insert.on_conflict_do_update(
                    index_elements=["product"], set_={"available": insert.excluded.available}
                ),
                [{"product": key, "available": value} for key, value in available.items()],
            )

    def out_of_stock(self, revision: int | None = None) -> frozenset[str]:
        """Return the products that were last reported to be out of stock."""
        return self.cached(_load_stock, revision)

    def hide(self, customer: str, product: str, hidden: bool = True) -> None:
        """Record a customer's "don't show this again", or take it back."""
        check_ids(customer, product)
        row = {"customer": customer, "product": product}
        with self.writing() as connection:
            if not hidden:
                connection.execute(tables.hidden.delete().filter_by(**row))
            elif not self.forgotten_among([customer], connection):
                connection.execute(self.insert(tables.hidden).on_conflict_do_nothing(), row)
                theirs = sa.select(sa.func.count()).where(tables.hidden.c.customer == customer)
                if connection.execute(theirs).scalar_one() > MAX_HIDDEN:
                    raise UsageError(
                        f"A customer can hide {MAX_HIDDEN:,} products. Show one again first."
                    )

    def hidden(self) -> dict[str, set[str]]:
        """Return every customer's hidden products."""
        products: dict[str, set[str]] = {}
        with self.reading() as connection:
            for customer, product in connection.execute(tables.hidden.select()):
                products.setdefault(customer, set()).add(product)
        return products

    def forgotten(self, connection: sa.Connection | None = None, *names: str) -> ForgottenIds:
        """Return all erasures or, within a transaction, those of some ids and addresses."""
        query = tables.forgotten.select()
        with nullcontext(connection) if connection else self.reading() as own:
            some = (
                query.where(query.selected_columns.digest.in_(c))
                for c in chunks(map(self.digest, names))
            )
            rows = [row for one in (some if connection else [query]) for row in own.execute(one)]
        return ForgottenIds(
            {key: Erasure(Standing(how), *rest) for key, how, *rest in rows}, self.key
        )

    def forgotten_among(self, customers: Collection[str], connection: sa.Connection) -> set[str]:
        return set(filter(self.forgotten(connection, *customers).__contains__, customers))

    def check_writable(self) -> None:
        with self.writing() as connection:
            self.count(connection, "events")

    def counter(self, name: str) -> int:
        with self.reading() as connection:
            return int(connection.execute(sa.select(_value).filter_by(name=name)).scalar_one())

    def count(self, connection: sa.Connection, name: str, at_least: int = 0) -> int:
        """Raise a counter, at least to the clock, so that a restored backup reuses no number."""
        asked = {"counter": name, "now": max(time.time_ns() // 1000, at_least)}
        return int(connection.execute(_RAISE_COUNTER, asked).scalar_one())


def _load_stock(state: State) -> frozenset[str]:
    query = sa.select(tables.stock.c.product).where(~tables.stock.c.available)
    with state.reading() as connection:
        return frozenset(connection.scalars(query))


def _frequent_queries() -> tuple[sa.ClauseElement, sa.ClauseElement]:
    """Return the queries for all about one customer, and for the revision alone."""

    def part(number: int, column: sa.ColumnElement[str], *where: sa.ColumnElement[bool]) -> Any:
        order = events.sequence if number == _EVENT else sa.literal_column("0")
        return sa.select(sa.literal_column(str(number)), order, column).where(*where)

    events, hidden, counters = tables.events.c, tables.hidden.c, tables.counters.c
    customer, digest = sa.bindparam("customer", type_=sa.Text), tables.forgotten.c.digest
    is_revision = counters.name == sa.literal_column("'revision'")
    revision = part(_REVISION, sa.cast(counters.value, sa.Text), is_revision)
    everything = sa.union_all(
        part(
            _EVENT,
            events.body,
            events.customer == customer,
            events.sequence > sa.bindparam("after"),
        ),
        part(_HIDDEN, hidden.product, hidden.customer == customer),
        part(_FORGOTTEN, digest, digest == sa.bindparam("digest"), IS_BARRED),
        revision,
    )
    return everything, revision
