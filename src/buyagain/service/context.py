"""What one worker's routes share: the current model, the live database and the stock."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import msgspec
from litestar import Request
from litestar.connection import ASGIConnection

from buyagain.errors import StorageError, UsageError
from buyagain.ledger.histories import Histories
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.recommender.answering.lists import Recommendation
from buyagain.recommender.answering.lookup import CustomerLookup, with_live
from buyagain.recommender.answering.scorer import CACHED_RULES
from buyagain.service.clock import Clock
from buyagain.service.keys import load_keys, shopify_secrets
from buyagain.service.settings import ServiceSettings
from buyagain.settings import Mode
from buyagain.state import DatabaseUnavailableError, open_state
from buyagain.state.location import SQLITE_FILE
from buyagain.storage.folder import current_version

if TYPE_CHECKING:
    from buyagain.state.store import State

Value = TypeVar("Value")

DATABASE_THREADS = 4
DATABASE_SECONDS = 10
NO_BODY = "The request has no body. /v1/docs shows its form."


class CustomerView(NamedTuple):
    """All that an answer needs. It keeps its model, should another go live meanwhile."""

    recommender: Recommender
    history: Histories
    rules: Rules
    day: int
    customer: str | None = None
    known: bool = True
    revision: int = 0

    def answer(
        self, mode: Mode = "again", k: int = 10, model: str | None = None
    ) -> list[Recommendation]:
        return self.recommender.answer(
            self.history, self.day, mode, k, self.rules, model, self.customer
        )


class Context:
    def __init__(self, settings: ServiceSettings, recommender: Recommender) -> None:
        self.settings, self.recommender = settings, recommender
        self.keys, self.shopify_secrets = load_keys(settings.model), shopify_secrets()
        zone = settings.timezone or recommender.contents.reading.get("timezone")
        self.clock = Clock(zone, settings.at)
        self.database_is_up, self.writes_fail = False, False
        self._state: State | None = None
        self._file: int | None = None
        self._opening = threading.Lock()
        self._stock = -1, frozenset[str]()  # the revision, and what was out of stock then
        # Apart, so that reads never queue behind writes that are waiting for a lock.
        self._readers = ThreadPoolExecutor(DATABASE_THREADS, "read")
        self._writers = ThreadPoolExecutor(DATABASE_THREADS, "write")

    def today(self) -> int:
        """Return the day that answers are for: never one before the model's newest order."""
        return max(self.clock.today(), self.recommender.day - 1)

    def lookup(self) -> CustomerLookup:
        return self.recommender.lookup_in(self._state)

    def state(self) -> "State":
        """Return the live database, opening it if an outage has so far prevented that. Blocks."""
        folder = self.settings.model
        with self._opening:
            if self._state and self._state.is_local and self._file != _inode(folder / SQLITE_FILE):
                # The whole folder was replaced. Orders must not go on into a deleted file.
                deleted, self._state, self._stock = self._state, None, (-1, self._stock[1])
                deleted.close()
            if self._state is None:
                current_version(folder)
                self._state = open_state(folder, self.settings.database)
                self._file = _inode(folder / SQLITE_FILE)
            return self._state

    async def database(
        self,
        work: Callable[["State"], Value],
        *,
        writes: bool = True,
        seconds: float = DATABASE_SECONDS,
    ) -> Value:
        """Run blocking work on the live database in a thread, so that no other request waits."""
        threads = self._writers if writes else self._readers
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(threads.submit(lambda: work(self.state())))
        except (TimeoutError, DatabaseUnavailableError) as error:
            self.writes_fail |= writes  # until the background's next write succeeds
            if isinstance(error, DatabaseUnavailableError):
                raise
            raise DatabaseUnavailableError(
                f"The live database did not answer within {seconds:g} seconds."
            ) from None

    def refresh_stock(self, state: "State") -> None:
        revision = state.revision()
        if revision != self._stock[0]:
            self._stock = revision, _interned(state.out_of_stock(revision))

    async def stocked(self, rules: Rules = NO_RULES) -> Rules:
        """Add the stock to the rules without ever depending on a database server."""
        if (state := self._state) and state.is_local:
            with suppress(StorageError):
                if state.revision() != self._stock[0]:
                    await self.database(self.refresh_stock, writes=False)
        return with_live(rules.within(self.settings.rules), self._stock[1], {})

    async def customer(self, customer: str, rules: Rules = NO_RULES) -> CustomerView:
        """Return a customer as they stand now, with each event that any worker acknowledged."""
        recommender, day = self.recommender, self.today()
        state = self._state or await self.database(lambda state: state, writes=False)
        lookup = recommender.lookup_in(state)
        if state.is_local:
            # SQLite's readers wait for no writer, and a thread would cost ten times the query.
            facts = lookup.facts(customer)
        else:
            facts = await self.database(lambda _: lookup.facts(customer), writes=False)
        if facts.revision != self._stock[0]:
            await self.database(self.refresh_stock, writes=False)
        if facts.events and self.settings.at is None:
            # The shop may be in tomorrow already.
            day = max(day, *(event.day for event in facts.events))
        history = lookup.history(customer, facts)
        rules = with_live(
            rules.within(self.settings.rules), self._stock[1], {customer: facts.hidden}
        )
        known = history is not None
        history = Histories.blank(1) if history is None else history
        return CustomerView(recommender, history, rules, day, customer, known, facts.revision)

    async def answer(
        self,
        customer: str,
        mode: Mode = "again",
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
    ) -> list[Recommendation]:
        return (await self.customer(customer, rules)).answer(mode, k, model)

    def close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        if self._state:
            self._state.close()


@lru_cache(CACHED_RULES)
def _interned(stock: frozenset[str]) -> frozenset[str]:
    """Cached rules that hold the very same sets are found without comparing their members."""
    return stock


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


class ServiceRequest(Request[Any, Any, Any]):
    """A request to this service."""

    async def json(self) -> Any:
        # Straight into the handler's type: Litestar would build dictionaries and convert those.
        expected = self.route_handler.parsed_data_field
        return decoded(await self.body(), expected.annotation if expected else object)


def decoded(body: bytes, shape: type[Value], *, strict: bool = True) -> Value:
    if not body:
        raise UsageError(NO_BODY)
    try:
        return msgspec.json.decode(body, type=shape, strict=strict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"The body cannot be used: {error}. /v1/docs shows its form.") from None


def context_of(request: ASGIConnection[Any, Any, Any, Any]) -> Context:
    return cast(Context, request.app.state["context"])
