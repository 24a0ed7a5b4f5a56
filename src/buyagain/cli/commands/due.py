"""`buyagain due`"""

from typing import Annotated, Any

import typer

from buyagain.cli import engines, options
from buyagain.cli.reading import with_reading_options


@with_reading_options
def due(
    folder: options.Model,
    reading: dict[str, Any],
    at: options.At = None,
    within: Annotated[
        int, typer.Option(metavar="DAYS", help="Give the chance of a reorder in so many days.")
    ] = 28,
    horizon: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS",
            help="Dates suppose a reorder in so many days.",
            show_default="twice the usual gap, and at least 28",
        ),
    ] = None,
    min_probability: Annotated[
        float, typer.Option(metavar="P", help="Leave out rows below this, from 0 to 1.")
    ] = 0.0,
    customer: options.Customer = None,
    history: options.History = None,
    by_customer: Annotated[
        bool,
        typer.Option(
            "--by-customer", help="List each customer's next order and lapse risk instead."
        ),
    ] = False,
    out: options.Out = None,
    exclude: options.Exclude = None,
    unavailable: options.Unavailable = None,
    category: options.Category = None,
    exclude_category: options.ExcludeCategory = None,
    per_category: options.PerCategory = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> None:
    """Say how likely each reorder is, and on which day to expect it."""
    from buyagain.recommender.answering.due import DUE, OUTLOOK, DueSettings

    rules = options.rules_of(exclude, unavailable, category, exclude_category, per_category)
    spark = engines.on_spark(engine, master) and not customer  # a few customers need no cluster
    with engines.answering(folder, database, history, reading, out, spark, master) as on:
        asked = customer or None, on.history, at
        if by_customer:
            on.write(on.recommender.outlook_batches(*asked), OUTLOOK, out)
        else:
            settings = DueSettings(within, horizon, min_probability)
            on.write(on.recommender.due_batches(*asked, settings, rules), DUE, out)


def register(app: typer.Typer) -> None:
    app.command()(due)
