"""Keep a destination in step with the model: write what changed, and remove what is gone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from buyagain import destinations
from buyagain.destinations.destination import MANY_REJECTED, Publisher
from buyagain.errors import BuyAgainError, RejectedError, ServiceError
from buyagain.progress import log
from buyagain.state import published
from buyagain.state.store import State

REMOVED_AT_ONCE = 25


class Value(NamedTuple):
    customer: str
    address: str
    content: Any


class Sync:
    """One run against one destination. The caller holds the lock that `forget` waits for."""

    def __init__(self, state: State, target: str, publisher: Publisher) -> None:
        self.state, self.target, self.publisher = state, target, publisher
        self.counts = Counter[str]()  # written, unchanged, rejected and removed

    def run(self, values: Iterable[Value], rewrite: bool = False, dry_run: bool = False) -> None:
        if not dry_run:
            self.erase(published.owed_erasures(self.state).get(self.target, []))
        held = published.digests(self.state, self.target)
        changed = self._changed(values, held, rewrite)
        while batch := list(islice(changed, self.publisher.batch_size)):
            if dry_run:
                self.counts["written"] += len(batch)
                continue
            rows = [value._asdict() | {"digest": self._digest(value)} for value in batch]
            # Noted first, so that a run cut short leaves nothing that `forget` does not know of.
            unconfirmed = (row | {"digest": published.UNCONFIRMED} for row in rows)
            published.record(self.state, self.target, unconfirmed)
            self._write(batch)
            published.record(self.state, self.target, rows)
        if dry_run:
            self.counts["removed"] = len(held)
        else:
            self._remove(list(held))

    def erase(self, addresses: Sequence[str]) -> None:
        if addresses:
            self._remove(addresses)
            self.state.database.scrub()

    def _changed(
        self, values: Iterable[Value], held: dict[str, str], rewrite: bool
    ) -> Iterator[Value]:
        """Yield the values to write, and leave in `held` the addresses that have none now."""
        taken = set()  # two ids may share an address
        for value in values:
            if value.address not in taken:
                taken.add(value.address)
                if held.pop(value.address, None) != self._digest(value) or rewrite:
                    yield value
                else:
                    self.counts["unchanged"] += 1

    def _digest(self, value: Value) -> str:
        return self.state.digest(msgspec.json.encode(value).decode())

    def _write(self, batch: Sequence[Value]) -> None:
        def write(some: Sequence[Value]) -> None:
            self.publisher.write({value.address: value.content for value in some})
            self.counts["written"] += len(some)

        for error in _rejections(write, batch):
            self.counts["rejected"] += 1
            if self.counts["rejected"] == 1:
                log.warning("Left out a customer who was rejected. %s.", error)
            if self.counts["rejected"] >= MANY_REJECTED and not self.counts["written"]:
                raise ServiceError(f"{self.publisher.name} rejects every customer. {error}.")

    def _remove(self, addresses: Sequence[str]) -> None:
        for start in range(0, len(addresses), REMOVED_AT_ONCE):
            some = addresses[start : start + REMOVED_AT_ONCE]
            for error in _rejections(self.publisher.remove, some):
                log.info("One customer was not there to be removed. %s.", error)
            published.drop(self.state, self.target, some)
            self.counts["removed"] += len(some)


def _rejections(call: Callable[[Any], None], batch: Sequence[Any]) -> Iterator[RejectedError]:
    """One bad row fails its whole batch, so halve that until only the bad ones fail."""
    try:
        call(batch)
    except RejectedError as error:
        if len(batch) == 1:
            yield error
        else:
            yield from _rejections(call, batch[: len(batch) // 2])
            yield from _rejections(call, batch[len(batch) // 2 :])


def erase_forgotten(state: State) -> list[str]:
    """Remove what was published about forgotten customers. Return what stood in the way."""
    obstacles = []
    with state.database.exclusive("remind"):
        for target, addresses in published.owed_erasures(state).items():
            try:
                Sync(state, target, destinations.publisher(target)).erase(addresses)
            except BuyAgainError as error:
                obstacles.append(
                    f"What was published to {target} about {len(addresses):,} forgotten "
                    f"customer(s) is still there. {error} The next `forget` or `publish` removes "
                    "it, and until then the database keeps their address there."
                )
                log.warning(obstacles[-1])
    return obstacles
