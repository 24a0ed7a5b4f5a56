"""`buyagain publish`"""

from pathlib import Path
from typing import Annotated

import typer

from buyagain.cli import options
from buyagain.errors import BuyAgainError


def publish(
    model: options.Model,
    to: Annotated[
        list[str], typer.Option(metavar="NAME", help="shopify or klaviyo. May be repeated.")
    ],
    k: Annotated[int, typer.Option("-k", help="Products in each list for Shopify.")] = 8,
    at: Annotated[str | None, typer.Option(metavar="DATE", help="The day, if not today.")] = None,
    consent_checked_elsewhere: Annotated[
        bool,
        typer.Option(
            "--consent-checked-elsewhere", help="Klaviyo checks consent, so ignore it here."
        ),
    ] = False,
    suppress: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Ids or e-mail addresses to keep out of Klaviyo."),
    ] = None,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Also write what has not changed.")
    ] = False,
    dry_run: Annotated[bool, typer.Option(help="Only count what would be written.")] = False,
    exclude: options.Exclude = None,
    exclude_category: options.ExcludeCategory = None,
    database: options.Database = None,
) -> str:
    """Write each customer's list to Shopify, or their next order and what is due to Klaviyo."""
    import buyagain
    from buyagain.reminders import Policy, read_suppression_list

    recommender = buyagain.load(model, database)
    policy = Policy(
        consent_checked_elsewhere=consent_checked_elsewhere,
        suppress={key for path in suppress or () for key in read_suppression_list(path)},
    )
    rules = options.rules_of(exclude, None, None, exclude_category, None)
    lines, has_failed = [], False
    for name in dict.fromkeys(to):
        try:
            done = buyagain.publish(
                recommender, name, policy, at=at, k=k, rules=rules, rewrite=rewrite, dry_run=dry_run
            )
        except BuyAgainError as error:  # the others still get theirs
            lines.append(str(error))
            has_failed = True
            continue
        counts = [f"{done.written:,} written", f"{done.unchanged:,} unchanged"]
        counts += [
            f"{n:,} {what}" for what in ("removed", "rejected") if (n := getattr(done, what))
        ]
        lines.append(f"{done.destination}{' (dry run)' * dry_run}: {', '.join(counts)}.")
    if has_failed:
        raise BuyAgainError("\n".join(lines))
    return "\n".join(lines)


def register(app: typer.Typer) -> None:
    app.command()(publish)
