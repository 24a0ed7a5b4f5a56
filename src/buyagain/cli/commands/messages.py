"""The commands that reach customers: `remind`, `publish` and `nightly`."""

import sys
from typing import Annotated

import typer

import buyagain
from buyagain.cli.console import note
from buyagain.cli.options import flag, refuse, typed_keys
from buyagain.errors import UsageError
from buyagain.keys import keys_of
from buyagain.messages.policy import Policy
from buyagain.ranking.rules import Rules
from buyagain.workflows.settings import TODAY, ProfilePolicy, Publish, Remind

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
    from buyagain.messages.files import no_stale_list
    from buyagain.output.files import check_destination, file_of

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
        # A list that was only looked at must not count as sent.
        is_preview = not (own.out or own.send or own.dry_run) and sys.stdout.isatty()
        with no_stale_list(None if own.dry_run or own.send else file_of(own.out)):
            model = buyagain.load(own.folder, own.database)
        summary = reminders.remind(
            model, own.out, own.policy, at=own.at, rules=own.rules, shop_url=own.shop_url,
            send=own.send, dry_run=own.dry_run or is_preview,
        )  # fmt: skip
        note(f"{summary}{' Use --out FILE for a list to send.' * is_preview}")


def publish(context: typer.Context, own: Publish) -> None:
    """Write each customer's list to Shopify, or their next order and what is due to Klaviyo."""
    from buyagain.workflows.publishing import publish_all

    if not (names := {name.lower().partition(":")[0] for name in own.to}):
        raise UsageError("Name where to publish: --to shopify or --to klaviyo.")
    refuse(context, keys_of(ProfilePolicy) if names == {"shopify"} else (), "on Shopify's lists")
    refuse(context, ["k"] if names == {"klaviyo"} else (), "on Klaviyo's profiles")
    reminded = context.obj.typed(Rules, context.obj.values("remind"))
    note(publish_all(buyagain.load(own.folder, own.database), own, reminded))


def nightly(context: typer.Context, at: Annotated[str | None, flag(TODAY, "DATE")] = None) -> None:
    """Update, refit when that is due, remind and publish, as buyagain.toml says. For cron."""
    steps = buyagain.nightly(context.obj, at=at)
    for step in steps:
        status = step.status.upper() if step.status == "failed" else step.status
        print(f"{step.name:<9}{status:<9}" + step.text.replace("\n", "\n" + " " * 18))
    if failed := [step.name for step in steps if step.status == "failed"]:
        raise buyagain.BuyAgainError(f"A step failed: {', '.join(failed)}.")
