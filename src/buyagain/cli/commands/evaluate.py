"""`buyagain evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from buyagain.cli import options
from buyagain.cli.commands.fit import Promotions
from buyagain.cli.console import note
from buyagain.cli.model_names import ListingModels
from buyagain.cli.reading import with_reading_options


@with_reading_options
def evaluate(
    orders: options.Orders,
    reading: dict[str, Any],
    products: options.Products = None,
    promotions: Promotions = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="The models to compare.", show_default="auto and the simple ones"
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LISTS",
            help="Also score your present system's lists: customer, product, rank and made_on. "
            "May be repeated.",
        ),
    ] = None,
    against_date: Annotated[
        str | None, typer.Option(metavar="DATE", help="The lists know only the days before this.")
    ] = None,
    mode: Annotated[str, typer.Option(help="again or basket.")] = "again",
    folds: Annotated[int, typer.Option(help="How many of the last weeks to test on.")] = 4,
    until: options.Until = None,
    due: Annotated[
        bool | None,
        typer.Option(
            help="Also test due dates and reminders.", show_default="with auto, in mode again"
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a report as one HTML page.")
    ] = None,
    features: options.Features = None,
    threshold: options.Threshold = None,
    lookback_days: options.Lookback = None,
    setting: options.Set = None,
) -> None:
    """Backtest models on the latest weeks, to see whether to trust them."""
    import buyagain
    from buyagain.cli.comparison import print_comparison

    if report:
        from buyagain.output.files import check_destination
        from buyagain.report import ENDINGS, write_report

        check_destination(report, [*orders, *(against or ())], ENDINGS)
        if mode == "again":  # for the paper's figures, and for calibration
            models, due = models and f"{models},atd,pg,mpg", due is not False
    settings = options.settings_of(
        setting, threshold=threshold, lookback_days=lookback_days, features=features
    )
    evaluation = buyagain.evaluate(
        orders, products=products, models=models, mode=mode, folds=folds, until=until, due=due,
        promotions=promotions, reading=reading, against=against or None, against_date=against_date,
        **settings,
    )  # fmt: skip
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2, allow_nan=False))
    else:
        print_comparison(evaluation)
    if report:
        write_report(evaluation, report)
        note(f"Wrote the report to {report}.")


def register(app: typer.Typer) -> None:
    app.command(cls=ListingModels)(evaluate)
