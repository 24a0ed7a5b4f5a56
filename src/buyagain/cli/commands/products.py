"""`buyagain products`"""

from typing import Annotated

import typer

from buyagain.cli import engines, options


def products(
    folder: options.Model,
    within: Annotated[
        int, typer.Option(metavar="DAYS", help="Give the units reordered in so many days.")
    ] = 28,
    lead_days: Annotated[int | None, typer.Option(metavar="DAYS", help=options.LEAD_HELP)] = None,
    at: options.At = None,
    out: options.Out = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> None:
    """List each product's cycle, the day to remind, its repeat rates and its coming reorders."""
    spark = engines.on_spark(engine, master)
    with engines.answering(folder, database, None, {}, out, spark, master) as on:
        table = on.recommender.products(within=within, lead_days=lead_days, at=at, frame="arrow")
        on.write(table, table.schema, out)


def register(app: typer.Typer) -> None:
    app.command()(products)
