"""Make the day's list: choose it, record it, and only then write or send it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from buyagain import destinations, progress
from buyagain.days import DateLike, to_date
from buyagain.errors import UsageError
from buyagain.messages.candidates import Proposer
from buyagain.messages.files import deliver, no_stale_list, settle_deliveries
from buyagain.messages.gate import Decision, Gate, within_limit
from buyagain.messages.outbox import Outbox
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.messages.record import LostRecordError, check_record, note_list
from buyagain.messages.volume import first_week_limit, surge_limit
from buyagain.output.files import check_destination, file_of
from buyagain.progress import track
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.reminders.audience import LateNews, audience_of
from buyagain.reminders.formats import ListWriter
from buyagain.reminders.freshness import check_freshness, today_for, was_just_fetched
from buyagain.reminders.summary import ReminderSummary
from buyagain.state import open_state
from buyagain.state.messages import MessageLog, list_days
from buyagain.state.store import State

WAY_OUT = "way out"


def remind(
    recommender: Recommender,
    out: str | Path | None = None,
    policy: Policy = DEFAULT_POLICY,
    *,
    at: DateLike | None = None,
    rules: Rules = NO_RULES,
    shop_url: str | None = None,
    send: str | None = None,
    dry_run: bool | None = None,
    nightly: bool = False,
) -> ReminderSummary:
    """Write the send list for today, or for `at`, to `out` or else to standard output.

    .csv and .parquet have a row a customer, and .jsonl a Klaviyo event. `send` is "klaviyo" or a
    webhook's URL. `shop_url` is the shop's address, for links. A dry run sends and records nothing.
    Unless `dry_run` is False, so is any list from a folder whose reminders go out another way.
    A `nightly` run sets that way, and prints no list.
    """
    check_destination(out, policy.suppress_files)
    model, path = recommender, file_of(out)
    if path and model.path and path.resolve().is_relative_to(model.path.resolve()):
        raise UsageError(
            f"{path} is inside the model folder, where it would keep customers whom `forget` has "
            "removed. Write the list somewhere else."
        )
    way_out = "send" if send else str(path.resolve()) if path else "table" * bool(out)

    with no_stale_list(None if dry_run or send else path), ExitStack() as stack:
        usual = model.state and model.state.setting(WAY_OUT)
        is_look = dry_run is None and not (send or nightly) and usual not in (None, "", way_out)
        dry_run = bool(dry_run or is_look)
        sender = destinations.sender(send) if send and not dry_run else None
        if (send or nightly) and not dry_run and model.path:  # even if this run is refused
            with open_state(model.path, model.database) as own:
                own.store(WAY_OUT, way_out)
        day = day_for(model, at)
        if not was_just_fetched(model.contents, day, policy):
            check_freshness(model.day - 1, model.lookup.shards(), day, policy)
        writer, timing = ListWriter(model.contents, day, shop_url), model.fitted_timing()
        if state := stack.enter_context(record_of(model, dry_run)):
            news = LateNews(model, state, policy)
            if not dry_run:
                settle_deliveries(state)
        lookup, log = model.lookup_in(state), MessageLog(state, day, model.renamed, afresh=dry_run)
        proposer = Proposer(model.statistics, timing, policy, lookup.rules(rules))
        gate = Gate(proposer, audience_of(model, lookup, policy), log, is_by_clock=at is None)
        decisions = gate.decisions(track(lookup.shards(), "Choosing reminders", len(lookup.ledger)))
        limit = None if policy.limit else _limit(log, decisions, bool(send), nightly)
        decisions = within_limit(decisions, policy.limit or limit)
        listed = [one for one in decisions if not one.reason]
        kept = [one.message for one in decisions if one.message and not one.is_new]
        left_out = Counter(one.reason for one in decisions if one.reason)
        carried = 0 if log.is_closed else len(kept)
        summary = ReminderSummary(
            to_date(day), len(listed), left_out, log.was_listed, carried, limit
        )
        summary = replace(summary, is_sending=bool(send), dry_run=dry_run, is_look=is_look)

        def write(target: Path | None) -> None:
            if out or not (nightly or sender):
                widest = max([policy.max_products, *(len(one.items) for one in kept)])
                writer.write(listed, widest, target or out)

        if state is None or dry_run:
            write(path)
            return summary
        log.record((one.message for one in decisions if one.message and one.is_new), kept)
        note_list(state, day)
        if usual and way_out != usual and not (send or nightly):
            state.store(WAY_OUT, "")
        if sender is None:
            deliver(state, day, write, path)
            return summary
        write(path)
        outbox = Outbox(state, sender, writer.message)
        outbox.send(day, decisions, partial(news.objection, listed))
        return replace(
            summary,
            left_out=left_out + outbox.withdrawn,
            sent=outbox.sent,
            rejected=outbox.rejected,
            declined=outbox.waiting,
        )


def day_for(model: Recommender, at: DateLike | None) -> int:
    lists = list_days(model.state) if at is None and model.state else {}
    return model.answer_day(today_for(model.contents, max(lists, default=0)) if at is None else at)


@contextmanager
def record_of(model: Recommender, dry_run: bool) -> Iterator[State | None]:
    """Open the live database for this run alone, and refuse one that has lost messages."""
    if model.path is None and not dry_run:
        raise UsageError("Save the model first: its folder records what has gone out.")
    if not (state := model.path and open_state(model.path, model.database, create=not dry_run)):
        yield None
        return
    with state, state.database.exclusive("remind"):
        try:
            check_record(state)
        except LostRecordError as error:
            if not dry_run:
                raise
            progress.log.warning("%s", error)
        yield state


def _limit(
    log: MessageLog, decisions: list[Decision], is_sending: bool, is_nightly: bool
) -> int | None:
    sent, due = log.sent_by_day(), sum(not one.reason for one in decisions)
    limits = [surge_limit(sent)] * (is_sending or is_nightly)
    return min(
        filter(None, limits + [first_week_limit(sent, log.today, due)] * is_sending), default=None
    )
