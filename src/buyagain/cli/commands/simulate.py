"""`buyagain simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from buyagain.errors import UsageError


def simulate(
    customers: Annotated[int, typer.Option(help="How many customers.")] = 1000,
    products: Annotated[int, typer.Option(help="How many products.")] = 500,
    days: Annotated[int, typer.Option(help="How many days of orders.")] = 120,
    seed: Annotated[int, typer.Option(help="The same seed gives the same shop.")] = 0,
    sparse: Annotated[
        bool, typer.Option("--sparse", help="A web shop where most people order once or twice.")
    ] = False,
    start: Annotated[str, typer.Option(metavar="DATE", help="The first day.")] = "2025-01-01",
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the orders here: .csv, .parquet or .jsonl."),
    ] = None,
    catalogue: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also write names, categories, brands and prices here."),
    ] = None,
) -> None:
    """Make up a shop's orders, to try buyagain without data of your own."""
    from buyagain import output, simulation

    for path in filter(None, (out, catalogue)):
        output.check_destination(path)
    if out and catalogue and Path(out).resolve() == Path(catalogue).resolve():
        raise UsageError("--out and --catalogue are the same. Give each a file of its own.")
    shop = simulation.simulate(customers, products, days, seed, sparse=sparse, start=start)
    output.write_table(shop.batches(), simulation.ORDERS, out)
    if catalogue:
        output.write_table(shop.catalogue(), shop.catalogue().schema, catalogue)


def register(app: typer.Typer) -> None:
    app.command()(simulate)
