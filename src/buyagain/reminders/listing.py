"""Make the day's list: choose it, record it, and only then write or send it."""

import heapq
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec

from buyagain import destinations
from buyagain.days import DateLike, to_date
from buyagain.errors import UsageError
from buyagain.output.files import check_destination, file_of
from buyagain.progress import track
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.reminders.choosing import Entry, ReminderSelector
from buyagain.reminders.delivery import deliver, no_stale_list, settle_deliveries
from buyagain.reminders.formats import ListWriter
from buyagain.reminders.freshness import check_freshness, today_for, was_just_fetched
from buyagain.reminders.policy import LeftOut, Policy
from buyagain.reminders.sending import first_week_limit, send_owed
from buyagain.state import open_state
from buyagain.state.reminders import ReminderLog

DEFAULT_POLICY = Policy()


@dataclass(frozen=True)
class ReminderSummary:
    day: date
    listed: int
    # Customers with a product due who are not listed, each under the first reason that applied.
    left_out: Counter[LeftOut]
    # The day's list was fixed by an earlier run.
    is_rerun: bool
    # Reminders from an earlier day whose list never arrived. They keep their ids.
    carried_over: int
    # With `send`: whether the first week's limit held, and what this run did.
    first_week: bool = False
    sent: int = 0
    rejected: int = 0


def remind(
    recommender: Recommender,
    out: str | Path | None = None,
    policy: Policy = DEFAULT_POLICY,
    *,
    at: DateLike | None = None,
    rules: Rules = NO_RULES,
    shop_url: str | None = None,
    send: str | None = None,
    dry_run: bool = False,
) -> ReminderSummary:
    """Write the send list for today, or for `at`, to `out` or else to standard output.

    .csv and .parquet have a row a customer, and .jsonl a Klaviyo event. `send` is "klaviyo" or a
    webhook's URL. `shop_url` is the shop's address, for links. A dry run sends and records nothing.
    """
    check_destination(out)
    path = file_of(out)
    if path and recommender.path and path.resolve().is_relative_to(recommender.path.resolve()):
        raise UsageError(
            f"{path} is inside the model folder, where it would keep customers whom `forget` has "
            "removed. Write the list somewhere else."
        )

    with no_stale_list(None if dry_run or send else path), ExitStack() as stack:
        sender = destinations.sender(send) if send and not dry_run else None
        day = recommender.answer_day(today_for(recommender.day - 1) if at is None else at)
        if not was_just_fetched(recommender.contents, day, policy):
            check_freshness(recommender.day - 1, recommender.lookup.shards(), day, policy)
        writer = ListWriter(recommender.contents, day, shop_url)
        timing = recommender.fitted_timing()
        if recommender.path is None and not dry_run:
            raise UsageError("Save the model first: its folder records who has been reminded.")
        state = None
        if recommender.path is not None:
            state = open_state(recommender.path, recommender.database, create=not dry_run)
        if state:
            stack.enter_context(state)
            stack.enter_context(state.database.exclusive("remind"))
            if not dry_run:
                settle_deliveries(state)
        lookup, record = CustomerLookup(recommender.contents, state), ReminderLog(state, day)
        selector = ReminderSelector(
            recommender, timing, policy, lookup.rules(rules), record, lookup.contacts()
        )
        shards = track(lookup.shards(), "Choosing reminders", len(lookup.ledger))
        found = _spooled((entry for shard in shards for entry in selector.entries(shard)), stack)
        spread = first_week_limit(record.days, day, found()) if send and not policy.limit else None
        cutoff = _cutoff(found(), policy.limit or spread)

        def chosen() -> Iterator[Entry]:
            return (entry for entry in found() if not entry.is_new or _priority(entry) >= cutoff)

        listed, carried, widest, left_out = 0, set(), policy.max_products, selector.left_out
        for entry in found():
            if not entry.is_new:
                carried.add(entry.reminder.customer)
            if entry.is_new and _priority(entry) < cutoff:
                left_out[LeftOut.OVER_LIMIT] += 1
            elif entry.reminder.held_out:
                left_out[LeftOut.HELD_OUT] += 1
            else:
                listed, widest = listed + 1, max(widest, len(entry.reminder.items))

        def write(target: Path | None) -> None:
            writer.write((e for e in chosen() if not e.reminder.held_out), widest, target or out)

        outcomes = Counter[str]()
        if state is None or dry_run:
            write(path)
        else:
            if not record.is_closed:
                record.close((e.reminder for e in chosen() if e.is_new), record.listed - carried)
            if sender is None:
                deliver(state, day, write, path)
            else:
                if out is not None:
                    write(path)
                outcomes = send_owed(state, day, chosen(), writer.message, sender)
    waiting = 0 if record.is_closed else len(carried)
    return ReminderSummary(
        to_date(day), listed, left_out, record.is_closed, waiting, bool(spread), **outcomes
    )


def _spooled(entries: Iterable[Entry], stack: ExitStack) -> Callable[[], Iterator[Entry]]:
    """Keep the entries in a file without a name, and return what reads them from the start."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.writelines(msgspec.json.encode(entry) + b"\n" for entry in entries)

    def read() -> Iterator[Entry]:
        file.seek(0)
        return map(msgspec.json.Decoder(Entry).decode, file)

    return read


def _priority(entry: Entry) -> tuple[float, str]:
    chance = entry.reminder.items[0].probability if entry.is_new else math.inf
    return chance, entry.reminder.id


def _cutoff(entries: Iterable[Entry], limit: int | None) -> tuple[float, str]:
    """Return the least priority that gets on the list. The held out must pass the same bar."""
    if limit is not None:
        best = heapq.nlargest(limit, (_priority(e) for e in entries if not e.reminder.held_out))
        if len(best) == limit:
            return best[-1]
    return -math.inf, ""
