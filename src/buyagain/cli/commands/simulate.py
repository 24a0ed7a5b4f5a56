"""`buyagain simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from buyagain.errors import UsageError


def simulate(
    customers: Annotated[
        int | None, typer.Option(help="How many customers.", show_default="1000; web shop 10000")
    ] = None,
    products: Annotated[
        int | None, typer.Option(help="How many products.", show_default="500")
    ] = None,
    days: Annotated[
        int | None, typer.Option(help="How many days of orders.", show_default="120; web shop 1096")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same shop.")] = 0,
    sparse: Annotated[
        bool, typer.Option("--sparse", help="Most people order only once or twice.")
    ] = False,
    web_shop: Annotated[
        bool,
        typer.Option("--web-shop", help="Few products, long cycles, subscriptions and a sale."),
    ] = False,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="The first day.", show_default="2025-01-01; web shop 2023-01-01"
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the orders here: .csv, .parquet or .jsonl."),
    ] = None,
    catalogue: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also write names, categories, brands and prices here."),
    ] = None,
    run_outs: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also write the web shop's true run-out days here."),
    ] = None,
    # Not --promotions: that key in buyagain.toml names the user's own calendar.
    calendar: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write the web shop's sale days here.")
    ] = None,
) -> None:
    """Make up a shop's orders, to try buyagain without data of your own."""
    from buyagain import simulation
    from buyagain.output import files

    paths = [path for path in (out, catalogue, run_outs, calendar) if path]
    for place, path in enumerate(paths):
        files.check_destination(path)
        if Path(path).resolve() in [Path(other).resolve() for other in paths[:place]]:
            raise UsageError(f"Two outputs are both {path}. Give each a file of its own.")
    shop = simulation.simulate(
        customers, products, days, seed, sparse=sparse, web_shop=web_shop, start=start
    )
    extras = {catalogue: shop.catalogue}
    if isinstance(shop, simulation.WebShop):
        extras |= {run_outs: shop.run_outs, calendar: shop.promotions}
    elif run_outs or calendar:
        raise UsageError("Only the web shop has run-out days and sales to write. Add --web-shop.")
    files.write_table(shop.batches(), shop.schema, out)
    for destination, make in extras.items():
        if destination:
            table = make()
            files.write_table(table, table.schema, destination)


def register(app: typer.Typer) -> None:
    app.command()(simulate)
