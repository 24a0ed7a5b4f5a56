"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from buyagain.cli.reading import ORDERS_HELP
from buyagain.errors import UsageError

if TYPE_CHECKING:
    from buyagain.ranking.rules import Rules

Orders = Annotated[
    list[str], typer.Argument(metavar="ORDERS...", help=ORDERS_HELP, show_default=False)
]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The model folder.", show_default=False)
]
Products = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE", help="A catalogue: product, name, category and more. May be repeated."
    ),
]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Use only the days before this.")]
LEAD_HELP = "Remind this many days before a product runs out. By default 7 to 14, by its cycle."
At = Annotated[
    str | None,
    typer.Option(
        metavar="DATE",
        help="The day to answer for.",
        show_default="the day after the newest order",
    ),
]
Out = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A .csv, .parquet or .jsonl file, or a database URL that ends in ?table=NAME.",
        show_default="standard output",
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
Features = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="Further columns of the catalogue or of a customer list to learn from; '' for none.",
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Any other setting of the model. May be repeated."
    ),
]


def _rule(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} May be repeated.", rich_help_panel="Rules")


Exclude = Annotated[list[str] | None, _rule("ID", "Never list this product.")]
Unavailable = Annotated[list[str] | None, _rule("ID", "This product is out of stock.")]
Category = Annotated[list[str] | None, _rule("NAME", "List only this category.")]
ExcludeCategory = Annotated[list[str] | None, _rule("NAME", "Never list this category.")]
PerCategory = Annotated[
    int | None, typer.Option(help="At most so many from a category.", rich_help_panel="Rules")
]


def rules_of(
    exclude: Exclude,
    unavailable: Unavailable,
    category: Category,
    exclude_category: ExcludeCategory,
    per_category: PerCategory,
) -> "Rules":
    from buyagain.ranking.rules import Rules

    return Rules(
        unavailable=unavailable or (),
        exclude=exclude or (),
        categories=category or (),
        exclude_categories=exclude_category or (),
        per_category=per_category,
    )


def settings_of(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    """Gather --set NAME=VALUE and the settings that have flags of their own."""
    settings = {name: value for name, value in named.items() if value is not None}
    if features := settings.pop("features", None):
        settings["features"] = ",".join(features)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--set {pair} has no value. Write it as NAME=VALUE, like tau=100.")
        settings[name.strip().replace("-", "_")] = value
    return settings
