"""One worker's write-behind buffer for the widget's log, so that no shopper waits for the disk."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import date

from litestar import Litestar

from buyagain import experiments
from buyagain.days import to_day
from buyagain.errors import BuyAgainError
from buyagain.feedback.policy import start_shuffling_when_ready
from buyagain.service.context import Context
from buyagain.service.logs import describe, log_event
from buyagain.state import widget_log
from buyagain.state.widget_log import Action, Interaction, ServedList

FLUSH_SECONDS = 0.2
# An interaction waits so many flushes for its list, which another worker may still hold.
PATIENCE, PATIENCE_AT_SHUTDOWN = 50, 5
# These bound the memory that one token can pin, and that an outage of the database can.
MAX_WAITING_A_CUSTOMER, MAX_WAITING = 2_000, 50_000
BATCH = 5_000

Entry = ServedList | Interaction


class WidgetLog:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._waiting: list[Entry] = []
        self._waiting_by_customer: Counter[str] = Counter()
        self._attempts: dict[Interaction, int] = {}
        self._pruned_on: int | None = None
        self._is_failing = False

    def add(self, entries: Sequence[Entry]) -> None:
        """Queue entries of one customer, unless too many are waiting."""
        with self._lock:
            for entry in entries:
                own = self._waiting_by_customer[entry.customer]
                if own < MAX_WAITING_A_CUSTOMER and len(self._waiting) < MAX_WAITING:
                    self._waiting.append(entry)
                    self._waiting_by_customer[entry.customer] += 1

    def run(self, stopped: threading.Event) -> None:
        while not stopped.wait(FLUSH_SECONDS):
            self._try_flush()
        for _ in range(PATIENCE_AT_SHUTDOWN):
            self._try_flush()
            if not self._waiting:
                return
            time.sleep(FLUSH_SECONDS)

    def _try_flush(self) -> None:
        try:
            self.flush()
            self.prune()
        except BuyAgainError as error:  # an outage: the entries wait for its end
            if not self._is_failing:
                log_event("widget log delayed", logging.ERROR, cause=str(error))
            self._is_failing = True
        except Exception as error:  # an entry that can never be written must not block the rest
            log_event("widget log dropped", logging.ERROR, **describe(error))
            self._replace(len(self._waiting), [])
        else:
            self._is_failing = False

    def flush(self) -> None:
        """Write what is waiting. If this fails half-way, repeating it stores nothing twice."""
        count = len(self._waiting)
        if not count:
            return
        unmatched = [
            interaction
            for first in range(0, count, BATCH)
            for interaction in self._write(self._waiting[first : min(first + BATCH, count)])
        ]
        attempts = {one: self._attempts.get(one, 0) + 1 for one in unmatched}
        self._attempts = {one: made for one, made in attempts.items() if made < PATIENCE}
        self._replace(count, self._attempts)

    def _replace(self, count: int, kept: Iterable[Entry]) -> None:
        """Take the first entries off the queue, except for some."""
        with self._lock:
            self._waiting[:count] = kept
            self._waiting_by_customer = Counter(entry.customer for entry in self._waiting)

    def _write(self, entries: list[Entry]) -> list[Interaction]:
        state = self._context.state()
        lists = [one for one in entries if isinstance(one, ServedList)]
        interactions = [one for one in entries if isinstance(one, Interaction)]
        # A click elsewhere on the page can come before the widget's request, or cut that short.
        revision = state.revision()
        for click in (one for one in interactions if one.action == Action.OTHER_CLICK):
            running = experiments.running(state, click.day, revision)
            name = running.name if running else widget_log.NO_EXPERIMENT
            lists.append(ServedList(click.customer, click.day, click.view, name))
        unmatched = widget_log.write(state, lists, interactions)
        if any(one.action == Action.CLICK for one in set(interactions).difference(unmatched)):
            start_shuffling_when_ready(state)
        return unmatched

    def prune(self) -> None:
        """Once a day. Not by the model's day or a `serve --at` ahead, which may be mistakes."""
        today = min(self._context.clock.today(), to_day(date.today()))
        if self._context.database_is_up and today != self._pruned_on:
            widget_log.prune(self._context.state(), today)
            self._pruned_on = today


@asynccontextmanager
async def writing_widget_log(app: Litestar) -> AsyncIterator[None]:
    """Write the log in a thread while the application runs, and empty the buffer at its end."""
    log = app.state["widget_log"] = WidgetLog(app.state["context"])
    stopped = threading.Event()
    thread = threading.Thread(target=log.run, args=[stopped], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        await asyncio.to_thread(thread.join)
