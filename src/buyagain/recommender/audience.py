"""Who is asked about, and as of which morning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.days import DateLike, to_date, to_day
from buyagain.errors import UnknownCustomerError, UsageError
from buyagain.orders.catalogue import Catalogue
from buyagain.orders.histories import Histories
from buyagain.orders.ledger import Ledger
from buyagain.orders.shard import Shard
from buyagain.parallel import thread_map
from buyagain.progress import log, track
from buyagain.recommender.live import Barred, Live, read_events
from buyagain.settings import Settings
from buyagain.statistics.shop import known_on

if TYPE_CHECKING:
    from buyagain.recommender.core import Recommender

Result = TypeVar("Result")
Customers: TypeAlias = str | int | Iterable[str | int] | None
Group: TypeAlias = tuple[pa.StringArray, Histories]

# Enough work for a thread to outweigh handing it over, and little enough to share it evenly.
PURCHASES_AT_ONCE = 100_000
CUSTOMERS_AT_ONCE = 2_048


@dataclass
class Audience:
    """Groups of customers' ids with their histories as known on the morning of `day`."""

    day: int
    groups: Iterable[Group]
    count: int  # of groups
    named: list[str] | None = None  # unless it is everyone

    def map(
        self, work: Callable[[pa.StringArray, Histories], Result], label: str, light: bool = False
    ) -> Iterator[Result]:
        """Yield work(ids, histories) for a few customers at a time, in order, using threads.

        `light` work needs little memory and is so quick that it is best handed over in bulk.
        """
        bulk = 8 if light else 1
        if isinstance(self.groups, list) and len(self.groups[0][0]) == self.count == 1:
            return iter([work(*self.groups[0])])
        pieces = (
            (ids, histories, first, end)
            for ids, histories in track(self.groups, label, self.count)
            for first, end in histories.runs(bulk * PURCHASES_AT_ONCE, bulk * CUSTOMERS_AT_ONCE)
        )

        def run(piece: tuple[pa.StringArray, Histories, int, int]) -> Result:
            ids, histories, first, end = piece
            whole = end - first == len(histories)
            return work(ids[first:end], histories if whole else histories.part(first, end))

        return thread_map(run, pieces)


def buyers_in(shard: Shard, day: int, settings: Settings) -> Group:
    """Return a shard's customers, less those whose every order was cancelled or returned."""
    ids, histories = shard.customers, shard.histories
    bought = np.diff(histories.starts) > 0
    if not bought.all():
        ids, histories = ids.filter(bought), histories.take(np.flatnonzero(bought))
    return ids, known_on(histories, day, settings)


def audience(
    recommender: "Recommender",
    customers: Customers = None,
    history: Any = None,
    at: DateLike | None = None,
) -> Audience:
    """Return the named customers or everyone, from the model or else from the `history` orders."""
    settings, state = recommender.statistics.settings, recommender.state
    live, ledger = Live(recommender, state), recommender.ledger
    if history is not None:
        ledger = _ledger_of(recommender, history)
    day = chosen_day(recommender, at, ledger.last_day)
    if customers is None:
        read = live.shard_reader(until=day) if history is None else ledger.shard
        groups = (buyers_in(read(index), day, settings) for index in range(len(ledger)))
        return Audience(day, groups, len(ledger))
    names = [customers] if isinstance(customers, str | int) else customers
    ids = list(dict.fromkeys(map(str, names)))
    if history is None:
        stored = dict(stored_history(live, customer) for customer in ids)
        ids, found = list(stored), list(stored.values())
    else:
        found = [shard.histories.take(np.array([row])) for shard, row in map(ledger.locate, ids)]
    joined = found[0] if len(found) == 1 else Histories.joined([Histories.blank(0), *found])
    return Audience(day, [(pa.array(ids, pa.string()), known_on(joined, day, settings))], 1, ids)


def stored_history(live: Live, customer: str) -> tuple[str, Histories]:
    """Return a customer's id as it is stored, and their purchases with live events."""
    # Shop exports are read with their e-mail addresses in lower case.
    for spelling in (customer, customer.lower()) if "@" in customer else (customer,):
        found = live.history(spelling, live.facts(spelling))
        if found is not None:
            return spelling, found
    raise UnknownCustomerError(
        f"The model holds no orders of customer {customer!r}. Check the id, or give their "
        "orders as a history."
    )


def chosen_day(recommender: "Recommender", at: DateLike | None, newest: int) -> int:
    """Return the day asked about, by default the one after the newest order."""
    if at is None:
        day, live = max(recommender.day, newest + 1), recommender.live
        if live.state and len(events := read_events(live.state, after=live.after).lines):
            day = max(day, events.last_day + 1)
        log.info("Answering for %s, the day after the newest order.", to_date(day))
        return day
    day = to_day(at)
    if day < recommender.day - 1:
        raise UsageError(
            f"The model has seen orders up to {to_date(recommender.day - 1)}, so it cannot answer "
            f"for {to_date(day)}. Ask about a later day, or fit with --until {to_date(day)}."
        )
    return day


def note_unknown(products: pa.Array, catalogue: Catalogue) -> None:
    if unknown := pc.is_in(products, catalogue.ids).false_count:
        log.info("Left out %d of the history's products, which the model does not know.", unknown)


def _ledger_of(recommender: "Recommender", history: Any) -> Ledger:
    orders, catalogue = recommender.read(history), recommender.catalogue
    note_unknown(orders.lines.ids("product"), catalogue)
    gone = Barred.of(recommender.state).among(orders.lines.ids("customer"))
    return Ledger().extended(orders.lines, orders.people, catalogue, without=gone)
