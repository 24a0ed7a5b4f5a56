"""`buyagain remind`"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from buyagain.cli.options import LEAD_HELP, Database, Model

if TYPE_CHECKING:
    from buyagain.reminders import ReminderSummary

WHO, LIFT = "Who is listed", "What reminders achieved"


def _who(help: str, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=WHO
    )
    return option


def remind(
    model: Model,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Write the list here: .csv, .parquet, .jsonl for Klaviyo, or a database URL.",
        ),
    ] = None,
    send: Annotated[
        str | None,
        typer.Option(metavar="WHERE", help="Send each reminder to klaviyo, or to a webhook's URL."),
    ] = None,
    dry_run: Annotated[bool, typer.Option(help="Send and record nothing.")] = False,
    at: Annotated[str | None, typer.Option(metavar="DATE", help="The day, if not today.")] = None,
    shop_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The shop's address, for links.")
    ] = None,
    database: Database = None,
    lead_days: Annotated[int | None, _who(LEAD_HELP)] = None,
    cooldown_days: Annotated[int, _who("Days without a reminder after each one.")] = 14,
    max_products: Annotated[int, _who("The most products in one reminder.")] = 3,
    limit: Annotated[int | None, _who("The most customers a day, likeliest first.")] = None,
    min_probability: Annotated[
        float | None,
        _who("The lowest chance of a reorder in 28 days. By default 0.02 within two cycles."),
    ] = None,
    max_lapse_risk: Annotated[
        float, _who("Leave out overdue customers likelier to have lapsed.")
    ] = 0.8,
    holdout: Annotated[
        float, _who("The share of customers never reminded, to compare with.")
    ] = 0.1,
    suppress: Annotated[
        list[Path] | None, _who("Ids or e-mail addresses to leave out.", metavar="FILE")
    ] = None,
    exclude: Annotated[list[str] | None, _who("A product to leave out.", metavar="ID")] = None,
    consent_checked_elsewhere: Annotated[
        bool,
        _who("Your e-mail tool checks consent, so ignore it here.", "--consent-checked-elsewhere"),
    ] = False,
    max_age_days: Annotated[int, _who("Refuse to run if the newest order is older.")] = 3,
    closed: Annotated[
        list[str] | None, _who("Days without orders, as FIRST..LAST.", metavar="DATES")
    ] = None,
    lift: Annotated[
        bool,
        typer.Option("--lift", help="Report the lift, and make no list.", rich_help_panel=LIFT),
    ] = False,
    plan: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            help="Say how large a holdout, and how long, it takes to see this lift.",
            rich_help_panel=LIFT,
        ),
    ] = None,
    window: Annotated[
        int, typer.Option(help="Days in which a reorder counts.", rich_help_panel=LIFT)
    ] = 14,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Leave out earlier reminders.", rich_help_panel=LIFT),
    ] = None,
) -> str:
    """List who should get a reorder reminder today, and of what. --send also sends them."""
    from buyagain import reminders
    from buyagain.cli.lifts import print_reminder_lift, print_reminder_plan
    from buyagain.output.files import check_destination, file_of
    from buyagain.ranking.rules import Rules
    from buyagain.recommender import load
    from buyagain.reminders.delivery import no_stale_list

    check_destination(out, suppress or ())
    if lift and plan is None:
        print_reminder_lift(reminders.reminder_lift(load(model, database), window, since))
        return "An interval that includes 0% does not show that reminders make a difference."
    with no_stale_list(None if dry_run or send or plan is not None else file_of(out)):
        recommender = load(model, database)
        policy = reminders.Policy(
            lead_days=lead_days,
            cooldown_days=cooldown_days,
            max_products=max_products,
            limit=limit,
            min_probability=min_probability,
            max_lapse_risk=max_lapse_risk,
            holdout=holdout,
            max_age_days=max_age_days,
            closed=closed or (),
            consent_checked_elsewhere=consent_checked_elsewhere,
            suppress={
                key for path in suppress or () for key in reminders.read_suppression_list(path)
            },
        )
    if plan is not None:
        print_reminder_plan(reminders.reminder_plan(recommender, plan / 100, policy, window))
        return "Choose a holdout and a date now, and look at --lift once, on that date."
    # A list that was only looked at must not count as sent.
    is_preview = out is None and send is None and sys.stdout.isatty()
    summary = reminders.remind(
        recommender,
        out,
        policy,
        at=at,
        rules=Rules(exclude=exclude or ()),
        shop_url=shop_url,
        send=send,
        dry_run=dry_run or is_preview,
    )
    lines = list(_described(summary))
    if dry_run:
        lines.append(f"Nothing was {'sent or ' * bool(send)}recorded, as this is a dry run.")
    elif is_preview:
        lines.append("Nothing was recorded. Use --out FILE for a list to send.")
    elif send:
        rejected = f" Rejected: {summary.rejected:,}." if summary.rejected else ""
        lines[0] += f" Sent now: {summary.sent:,}.{rejected}"
    return "\n".join(lines)


def _described(summary: "ReminderSummary") -> Iterator[str]:
    from buyagain.reminders import LeftOut

    yield f"Reminders for {summary.day}: {summary.listed:,}."
    if summary.is_rerun:
        yield "This day was listed before, so this is that list, less anyone excluded since."
    if summary.carried_over:
        yield f"Taken over from a run that did not finish: {summary.carried_over:,}."
    if summary.left_out:
        yield "Customers with a product due who were left out:"
    for reason, count in summary.left_out.most_common():
        yield f"{count:>9,}  {reason}"
    if summary.first_week and summary.left_out[LeftOut.OVER_LIMIT]:
        yield "Those who are overdue are spread over the first week of sending. --limit overrides."
    if not summary.listed and summary.left_out[LeftOut.NO_CONSENT]:
        yield "If your e-mail tool checks consent, say so with --consent-checked-elsewhere."


def register(app: typer.Typer) -> None:
    app.command()(remind)
