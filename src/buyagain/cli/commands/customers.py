"""`buyagain customers`"""

from typing import Annotated

import typer

from buyagain.cli import engines, options


def customers(
    folder: options.Model,
    product: Annotated[
        str | None,
        typer.Option(metavar="ID", help="List who is likeliest to reorder this product."),
    ] = None,
    within: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS",
            help="Give the spend in so many days or, with --product, the chance of a reorder.",
            show_default="365 or all that the history can show; 28 with --product",
        ),
    ] = None,
    at: options.At = None,
    out: options.Out = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> None:
    """List each customer's stage, their spend so far and the spend to expect."""
    spark = engines.on_spark(engine, master)
    with engines.answering(folder, database, None, {}, out, spark, master) as on:
        on.write(*on.recommender.customer_rows(product, within, at), out)


def register(app: typer.Typer) -> None:
    app.command()(customers)
