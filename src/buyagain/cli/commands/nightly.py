"""`buyagain nightly`"""

from typing import Annotated

import typer

from buyagain.cli.config import settings_file


def nightly(
    context: typer.Context,
    at: Annotated[str | None, typer.Option(metavar="DATE", help="The day, if not today.")] = None,
) -> None:
    """Update, refit when that is due, remind and publish, as buyagain.toml says. For cron."""
    import buyagain

    steps = buyagain.nightly(settings_file(context), at=at)
    for step in steps:
        status = step.status.upper() if step.status == "failed" else step.status
        print(f"{step.name:<9}{status:<9}" + step.text.replace("\n", "\n" + " " * 18))
    if failed := [step.name for step in steps if step.status == "failed"]:
        raise buyagain.BuyAgainError(f"A step failed: {', '.join(failed)}.")


def register(app: typer.Typer) -> None:
    app.command()(nightly)
