"""`buyagain recommend`"""

from typing import Annotated, Any

import typer

from buyagain.cli import engines, options
from buyagain.cli.reading import with_reading_options


def _rule(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} May be repeated.", rich_help_panel="Rules")


@with_reading_options
def recommend(
    folder: options.Model,
    reading: dict[str, Any],
    customer: options.Customer = None,
    history: options.History = None,
    mode: Annotated[str, typer.Option(help="again, basket or discover.")] = "again",
    at: options.At = None,
    k: Annotated[int, typer.Option("-k", help="Products for each customer.")] = 10,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Answer with a simple model instead.")
    ] = None,
    out: options.Out = None,
    exclude: Annotated[list[str] | None, _rule("ID", "Never list this product.")] = None,
    unavailable: Annotated[list[str] | None, _rule("ID", "This product is out of stock.")] = None,
    category: Annotated[list[str] | None, _rule("NAME", "List only this category.")] = None,
    exclude_category: Annotated[
        list[str] | None, _rule("NAME", "Never list this category.")
    ] = None,
    per_category: Annotated[
        int | None, typer.Option(help="At most so many from a category.", rich_help_panel="Rules")
    ] = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> None:
    """List what each customer needs again, their next basket, or products new to them."""
    import buyagain
    from buyagain.recommender.lists import RECOMMENDATIONS
    from buyagain.settings import checked_mode

    rules = buyagain.Rules(
        unavailable=unavailable or (),
        exclude=exclude or (),
        categories=category or (),
        exclude_categories=exclude_category or (),
        per_category=per_category,
    )
    asked = checked_mode(mode)
    spark = engines.on_spark(engine, master) and not customer  # a few customers need no cluster
    with engines.answering(folder, database, history, reading, out, spark, master) as on:
        batches = on.recommender.recommendations(
            customer or None, history=on.history, mode=asked, at=at, k=k, rules=rules, model=model
        )
        on.write(batches, RECOMMENDATIONS, out)


def register(app: typer.Typer) -> None:
    app.command()(recommend)
