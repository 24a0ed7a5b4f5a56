"""`buyagain forget`"""

from typing import Annotated

import typer

from buyagain.cli.console import note
from buyagain.cli.options import Database, Model
from buyagain.errors import ServiceError


def forget(
    model: Model,
    customer: Annotated[
        list[str], typer.Option(metavar="ID", help="An id or e-mail address. Repeat for several.")
    ],
    database: Database = None,
) -> None:
    """Remove a customer from the model, its database and what was published, for good."""
    from buyagain.recommender.lifecycle import forgetting

    removed, unknown, not_reached = forgetting.forget(model, customer, database)
    if removed:
        people = "1 customer" if len(removed) == 1 else f"{len(removed):,} customers"
        note(f"Forgot {people}. Later fits, updates and lists leave them out.")
    for name in unknown:
        note(f"Nothing is held about {name!r}: check the id. It is kept out of later fits anyway.")
    if not_reached:
        raise ServiceError("Not everything that was published has been removed yet.")


def register(app: typer.Typer) -> None:
    app.command()(forget)
