"""The commands that reach customers: `remind`, `resume`, `publish` and `nightly`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import buyagain
from buyagain.cli.console import note
from buyagain.cli.options import flag, refuse, typed_keys
from buyagain.errors import UsageError
from buyagain.keys import keys_of
from buyagain.messages.policy import Policy
from buyagain.ranking.rules import Rules
from buyagain.workflows.settings import TODAY, DuePolicy, OnModel, ProfilePolicy, Publish, Remind
from buyagain.workflows.settings_file import SettingsFile

ONLY_FOR_A_LIST = "send dry-run at shop-url limit max-age-days closed"


def remind(
    context: typer.Context,
    own: Remind,
    lift: Annotated[bool, flag("Report the lift, and make no list.", None, "--lift")] = False,
    plan: Annotated[
        float | None, flag("Say what holdout, and how long, it takes to see this lift.", "PERCENT")
    ] = None,
    window: Annotated[int, flag("With --lift: days in which a reorder counts.")] = 14,
    since: Annotated[str | None, flag("With --lift: leave out earlier reminders.", "DATE")] = None,
) -> None:
    """List who should get a reorder reminder today, and of what. --send also sends them."""
    from buyagain import reminders
    from buyagain.cli import lifts
    from buyagain.output.files import check_destination

    check_destination(own.out, own.policy.suppress_files)
    out = own.out if "out" in typed_keys(context) else None  # the file's is for the day's list
    if plan is not None:
        refuse(context, keys_of(ONLY_FOR_A_LIST, "since"), "on a plan")
        model = buyagain.load(own.folder, own.database)
        lifts.show_plan(
            reminders.reminder_plan(model, plan / 100, own.policy, window, own.rules), out
        )
        note("Choose a holdout and a date now, and look at --lift once, on that date.")
    elif lift:
        refuse(context, keys_of(ONLY_FOR_A_LIST, Policy, Rules), "with --lift")
        model = buyagain.load(own.folder, own.database)
        lifts.show_lift(reminders.reminder_lift(model, window, since), out)
        note("An interval that includes 0% does not show that reminders make a difference.")
    else:
        refuse(context, ["window", "since"], "without --lift")
        _list(own, typed_keys(context), context.obj)


def _list(own: Remind, typed: set[str], file: SettingsFile) -> None:
    """By hand only --send sends, and a list that is only looked at does not count as sent."""
    from buyagain import reminders
    from buyagain.messages.files import no_stale_list
    from buyagain.output.files import file_of
    from buyagain.workflows.record import check_name, second_copy

    usual, record = file.values("remind"), file.record_of(own.folder)
    is_forced = "dry-run" in typed and not own.dry_run
    send = None if is_forced and "send" not in typed else own.send
    has_other_out = (
        record and "out" in usual and Path(own.out or "").resolve() != Path(usual["out"]).resolve()
    )
    is_look = not (own.dry_run or is_forced or "send" in typed) and bool(send or has_other_out)
    is_preview = not (own.out or send or own.dry_run) and sys.stdout.isatty()
    dry_run = own.dry_run or is_look or is_preview
    # Whatever picks the settings' file up must never find a list there that was not recorded.
    is_picked_up = not (typed & {"out"} or "send" in usual or usual.get("dry-run"))
    out = None if dry_run and is_picked_up else own.out
    with no_stale_list(None if dry_run or send else file_of(out)), second_copy(record, own.folder):
        model = buyagain.load(own.folder, own.database)
        check_name(None if dry_run else record, model)
        summary = reminders.remind(
            model, out, own.policy, at=own.at, rules=own.rules, shop_url=own.shop_url, send=send,
            dry_run=dry_run or (False if is_forced else None),
        )  # fmt: skip
    summary = replace(summary, is_look=summary.is_look or is_look)
    note(f"{summary}{' Use --out FILE for a list to send.' * is_preview}")


def resume(
    context: typer.Context,
    on: OnModel,
    policy: DuePolicy,
    at: Annotated[str | None, flag(TODAY, "DATE")] = None,
) -> None:
    """Go on after the record of who was reminded was lost, without reminding anyone twice."""
    count = buyagain.resume(
        on.folder, on.database, policy, at=at, record=context.obj.record_of(on.folder)
    )
    if count is None:
        note("The record is whole, so there is nothing to do.")
    else:
        note(f"Reminders go on. {count:,} customer(s) may have had one, and get no second.")


def publish(context: typer.Context, own: Publish) -> None:
    """Write each customer's list to Shopify, or their next order and what is due to Klaviyo."""
    from buyagain.workflows.publishing import publish_all
    from buyagain.workflows.record import second_copy

    if not (names := {name.lower().partition(":")[0] for name in own.to}):
        raise UsageError("Name where to publish: --to shopify or --to klaviyo.")
    refuse(context, keys_of(ProfilePolicy) if names == {"shopify"} else (), "on Shopify's lists")
    refuse(context, ["k"] if names == {"klaviyo"} else (), "on Klaviyo's profiles")
    reminded = context.obj.typed(Rules, context.obj.values("remind"))
    with second_copy(record := context.obj.record_of(own.folder), own.folder):
        note(publish_all(buyagain.load(own.folder, own.database), own, reminded, record))


def nightly(context: typer.Context, at: Annotated[str | None, flag(TODAY, "DATE")] = None) -> None:
    """Update, refit when that is due, remind and publish, as buyagain.toml says. For cron."""
    steps = buyagain.nightly(context.obj, at=at)
    for step in steps:
        status = step.status.upper() if step.status == "failed" else step.status
        print(f"{step.name:<9}{status:<9}" + step.text.replace("\n", "\n" + " " * 18))
    if failed := [step.name for step in steps if step.status == "failed"]:
        raise buyagain.BuyAgainError(f"A step failed: {', '.join(failed)}.")
