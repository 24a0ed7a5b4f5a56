"""Make the day's list: choose it, record it, and only then write or send it."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from buyagain import destinations
from buyagain.days import DateLike, to_date
from buyagain.errors import UsageError
from buyagain.messages.candidates import Proposer
from buyagain.messages.files import deliver, no_stale_list, settle_deliveries
from buyagain.messages.gate import Gate, within_limit
from buyagain.messages.policy import DEFAULT_POLICY, LeftOut, Policy
from buyagain.messages.recipients import Audience
from buyagain.messages.sending import first_week_limit, send_owed
from buyagain.output.files import check_destination, file_of
from buyagain.progress import track
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.reminders.formats import ListWriter
from buyagain.reminders.freshness import check_freshness, today_for, was_just_fetched
from buyagain.state import open_state
from buyagain.state.messages import MessageLog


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
    is_sending: bool = False
    dry_run: bool = False

    def __str__(self) -> str:
        lines = [f"Reminders for {self.day}: {self.listed:,}."]
        if self.is_sending and not self.dry_run:
            rejected = f" Rejected: {self.rejected:,}." * bool(self.rejected)
            lines[0] += f" Sent now: {self.sent:,}.{rejected}"
        if self.is_rerun:
            lines.append(
                "This day was listed before: this is that list, less anyone excluded since."
            )
        if self.carried_over:
            lines.append(f"Taken over from a run that did not finish: {self.carried_over:,}.")
        if self.left_out:
            lines.append("Customers with a product due who were left out:")
        lines += [f"{count:>9,}  {reason}" for reason, count in self.left_out.most_common()]
        if self.first_week and self.left_out[LeftOut.OVER_LIMIT]:
            lines.append(
                "The overdue are spread over the first week of sending. --limit overrides."
            )
        if not self.listed and self.left_out[LeftOut.NO_CONSENT]:
            lines.append("If your e-mail tool checks consent, say so: --consent-checked-elsewhere.")
        if self.dry_run:
            lines.append(
                f"Nothing was {'sent or ' * self.is_sending}recorded, as this is a dry run."
            )
        return "\n".join(lines)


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
    quiet: bool = False,
) -> ReminderSummary:
    """Write the send list for today, or for `at`, to `out` or unless `quiet` to standard output.

    .csv and .parquet have a row a customer, and .jsonl a Klaviyo event. `send` is "klaviyo" or a
    webhook's URL. `shop_url` is the shop's address, for links. A dry run sends and records nothing.
    """
    check_destination(out, policy.suppress_files)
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
        lookup, log = recommender.lookup_in(state), MessageLog(state, day)
        proposer = Proposer(recommender.statistics, timing, policy, lookup.rules(rules))
        gate = Gate(
            proposer, Audience(lookup.contacts(), policy, recommender.contents.reading), log
        )
        shards = track(lookup.shards(), "Choosing reminders", len(lookup.ledger))
        decisions = [one for shard in shards for one in gate.decisions(shard)]
        count = sum(not one.reason for one in decisions)
        spread = first_week_limit(log.days, day, count) if send and not policy.limit else None
        decisions = within_limit(decisions, policy.limit or spread)
        listed = [one for one in decisions if not one.reason]
        kept = [one.message for one in decisions if one.message and not one.is_new]
        widest = max([policy.max_products, *(len(one.items) for one in kept)])

        def write(target: Path | None) -> None:
            if out or not (quiet or sender):
                writer.write(listed, widest, target or out)

        outcomes = Counter[str]()
        if state is None or dry_run:
            write(path)
        else:
            log.record((one.message for one in decisions if one.message and one.is_new), kept)
            if sender is None:
                deliver(state, day, write, path)
            else:
                write(path)
                moved = [
                    d._replace(message=replace(d.message, day=day)) for d in decisions if d.message
                ]
                outcomes = send_owed(state, moved, writer.message, sender)
    left_out = Counter(one.reason for one in decisions if one.reason)
    waiting = 0 if log.is_closed else len(kept)
    return ReminderSummary(
        to_date(day),
        len(listed),
        left_out,
        log.is_closed,
        waiting,
        bool(spread),
        is_sending=bool(send),
        dry_run=dry_run,
        **outcomes,
    )
