"""What a worker watches in the background: its model folder, its database and its parent."""

import gc
import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from buyagain.days import to_date
from buyagain.errors import BuyAgainError
from buyagain.service.context import Context
from buyagain.service.logs import describe, log_event
from buyagain.service.metrics import MODEL_LOADS
from buyagain.service.warmup import load_warm
from buyagain.storage.folder import CURRENT

POLL_SECONDS = 0.2
RETRY_SECONDS = 15
PROBE_SECONDS = 5


class ModelWatcher:
    """Swaps in each new version once it has been verified and warmed."""

    def __init__(self, context: Context, seen: object) -> None:
        self._context, self._seen, self._retry_at = context, seen, math.inf

    def __call__(self) -> None:
        context, stamp = self._context, stamp_of(self._context.settings.model)
        is_new, self._seen = stamp != self._seen, stamp
        if not is_new and time.monotonic() < self._retry_at:
            return
        try:
            context.recommender = load_warm(context.settings)
        except Exception as error:  # whatever is wrong with it, the old model goes on serving
            # It may only be half copied.
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if is_new:
                MODEL_LOADS.labels("refused").inc()
                cause = (
                    {"cause": str(error)} if isinstance(error, BuyAgainError) else describe(error)
                )
                log_event(
                    "model refused", logging.ERROR, serving=context.recommender.version, **cause
                )
        else:
            self._retry_at = math.inf
            MODEL_LOADS.labels("loaded").inc()
            _log_model("model loaded", context)
            gc.collect()  # the old version's files stay on disk until they are unmapped


def _log_model(event: str, context: Context) -> None:
    recommender = context.recommender
    log_event(event, version=recommender.version, newest_order=to_date(recommender.day - 1))


def stamp_of(model: Path) -> object:
    """Identify a folder's live version. Its name would not do: a new folder starts again at 1."""
    try:
        pointer = (model / CURRENT).stat()
    except OSError:
        return None
    return pointer.st_ino, pointer.st_mtime_ns, pointer.st_size


def watch_database(context: Context) -> None:
    """Keep the stock current, and log when an outage begins and ends."""
    try:
        context.refresh_stock(context.state())
    except BuyAgainError as error:
        if context.database_is_up:
            log_event("database down", logging.ERROR, cause=str(error))
        context.database_is_up = False
    else:
        if not context.database_is_up:
            log_event("database up")
        context.database_is_up = True


class WriteProbe:
    """Finds out that writes fail, as on a full disk, before an order does, and when they work."""

    def __init__(self, context: Context) -> None:
        self._context, self._next = context, 0.0

    def __call__(self) -> None:
        context = self._context
        if context.database_is_up and (context.writes_fail or time.monotonic() > self._next):
            self._next = time.monotonic() + PROBE_SECONDS
            try:
                context.state().check_writable()
            except BuyAgainError as error:
                if not context.writes_fail:
                    log_event("writes failing", logging.ERROR, cause=str(error))
                context.writes_fail = True
            else:
                context.writes_fail = False


def _watch_parent() -> None:
    """An orphan would keep the port, and take requests from the service that replaces it."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@asynccontextmanager
async def background_tasks(context: Context, seen: object) -> AsyncIterator[None]:
    """Run each watch in its own thread, so that a hanging database holds up no new model."""
    stopped = threading.Event()

    def repeat(look: Callable[[], None]) -> None:
        while not stopped.wait(POLL_SECONDS):
            try:
                look()
            except Exception as error:
                log_event("background task failed", logging.ERROR, **describe(error))

    watches = ModelWatcher(context, seen), WriteProbe(context)
    for look in (*watches, lambda: watch_database(context)):
        threading.Thread(target=repeat, args=[look], daemon=True).start()
    threading.Thread(target=_watch_parent, daemon=True).start()
    _log_model("ready", context)
    try:
        yield
    finally:
        stopped.set()
        context.close()
