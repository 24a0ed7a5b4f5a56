"""`buyagain fit`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from buyagain.cli import engines, options
from buyagain.cli.model_names import ListingModels
from buyagain.cli.reading import ORDERS_HELP, with_reading_options
from buyagain.errors import UsageError
from buyagain.models.registry import AUTO, shared_settings

Promotions = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Days of sales, past and planned: columns start and end."),
]


@with_reading_options
def fit(
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    reading: dict[str, Any],
    orders: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ORDERS]...", help=ORDERS_HELP, show_default="those that the folder holds"
        ),
    ] = None,
    products: options.Products = None,
    promotions: Promotions = None,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to fit.")] = AUTO,
    until: options.Until = None,
    mode: Annotated[
        list[str] | None, typer.Option(help="Fit only again or only basket.", show_default="both")
    ] = None,
    due: Annotated[bool, typer.Option(help="Also learn due dates.")] = True,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give up the orders that the folder holds already.")
    ] = False,
    features: options.Features = None,
    threshold: options.Threshold = None,
    lookback_days: options.Lookback = None,
    setting: options.Set = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> str:
    """Learn from orders, and write a model folder."""
    import buyagain
    from buyagain.days import to_date
    from buyagain.recommender import Recommender
    from buyagain.recommender.lifecycle.off_sale import suggest_sku_map
    from buyagain.settings import FITTED_MODES
    from buyagain.storage.folder import CURRENT, check_destination

    settings = options.settings_of(
        setting, threshold=threshold, lookback_days=lookback_days, features=features
    )
    shared_settings([model], settings)  # refuse a mistake before the orders are read
    check_destination(out)
    if not orders and (replace or engine != "local" or not (out / CURRENT).exists()):
        raise UsageError(f"No orders were given. Name them: buyagain fit ORDERS --out {out}")
    settings |= {"products": products, "model": model, "until": until, "due": due, "out": out}
    settings |= {
        "promotions": promotions or None,
        "modes": mode or FITTED_MODES,
        "database": database,
        "reading": reading,
        "replace": replace,
    }
    if engines.on_spark(engine, master):
        from buyagain import spark
        from buyagain.spark.sessions import command_session

        with command_session(master) as session:
            fitted: Recommender = spark.fit(orders, session=session, **settings)
    else:
        fitted = buyagain.fit(orders or None, **settings)
    suggest_sku_map(fitted.contents, out)
    return f"Saved the model in {out}, with orders through {to_date(fitted.day - 1)}."


def register(app: typer.Typer) -> None:
    app.command(cls=ListingModels)(fit)
