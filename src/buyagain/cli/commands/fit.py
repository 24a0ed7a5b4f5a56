"""`buyagain fit`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from buyagain.cli import options
from buyagain.cli.console import note
from buyagain.cli.reading import with_reading_options
from buyagain.models.registry import AUTO, MODELS, shared_settings


@with_reading_options
def fit(
    orders: options.Orders,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    reading: dict[str, Any],
    products: options.Products = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of: {', '.join([AUTO, *MODELS])}.")
    ] = AUTO,
    until: options.Until = None,
    mode: Annotated[
        list[str] | None, typer.Option(help="Fit only again or only basket.", show_default="both")
    ] = None,
    due: Annotated[bool, typer.Option(help="Also learn due dates.")] = True,
    threshold: options.Threshold = None,
    lookback_days: options.Lookback = None,
    setting: options.Set = None,
    database: options.Database = None,
) -> None:
    """Learn from orders, and write a model folder."""
    import buyagain
    from buyagain.days import to_date
    from buyagain.settings import FITTED_MODES
    from buyagain.storage.folder import check_destination

    settings = options.settings_of(setting, threshold=threshold, lookback_days=lookback_days)
    shared_settings([model], settings)  # refuse a mistake before the orders are read
    check_destination(out)
    read = buyagain.read_orders(*orders, **reading)
    note(read.report.summary())
    fitted = buyagain.fit(
        read, products=products, model=model, until=until, modes=mode or FITTED_MODES, due=due,
        out=out, database=database, reading=reading, **settings,
    )  # fmt: skip
    note(f"Saved the model in {out}, with orders through {to_date(fitted.day - 1)}.")


def register(app: typer.Typer) -> None:
    app.command()(fit)
