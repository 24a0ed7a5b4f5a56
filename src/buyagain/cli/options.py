"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from buyagain.cli.reading import ORDERS_HELP
from buyagain.errors import UsageError

Orders = Annotated[
    list[str], typer.Argument(metavar="ORDERS...", help=ORDERS_HELP, show_default=False)
]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The model folder.", show_default=False)
]
Products = Annotated[
    str | None, typer.Option(metavar="FILE", help="A catalogue: product, name, category and more.")
]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Use only the days before this.")]
At = Annotated[
    str | None,
    typer.Option(
        metavar="DATE",
        help="The morning to answer for.",
        show_default="the day after the newest order",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A .csv, .parquet or .jsonl file.", show_default="standard output"
    ),
]
Customer = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID", help="Whom to answer for. May be repeated.", show_default="everyone"
    ),
]
History = Annotated[
    list[str] | None,
    typer.Option(metavar="ORDERS", help="Answer for the customers in these orders alone."),
]
Database = Annotated[
    str | None,
    typer.Option(metavar="URL", help="PostgreSQL for the live state. Also BUYAGAIN_DATABASE."),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        help="List again only products of which more than this share of buyers buy twice."
    ),
]
Lookback = Annotated[
    int | None, typer.Option(metavar="DAYS", help="Count only purchases this recent.")
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Any other setting of the model. May be repeated."
    ),
]


def settings_of(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    """Gather --set NAME=VALUE and the settings that have flags of their own."""
    settings = {name: value for name, value in named.items() if value is not None}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--set {pair} has no value. Write it as NAME=VALUE, like tau=100.")
        settings[name.strip().replace("-", "_")] = value
    return settings
