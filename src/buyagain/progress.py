"""Progress of long work. The library reports it, and an interface decides how to show it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

log = logging.getLogger("buyagain")

# Called with a label, the steps done and the steps in all.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def report(label: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, how far the work has come."""
    if show := listener.get():
        show(label, done, total)


def track(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Yield the items, telling the listener how far the work has come."""
    report(label, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(label, done, total)
