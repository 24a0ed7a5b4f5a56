"""`buyagain recommend`"""

from typing import Annotated, Any

import typer

from buyagain.cli import engines, options
from buyagain.cli.reading import with_reading_options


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
    exclude: options.Exclude = None,
    unavailable: options.Unavailable = None,
    category: options.Category = None,
    exclude_category: options.ExcludeCategory = None,
    per_category: options.PerCategory = None,
    database: options.Database = None,
    engine: engines.Engine = "local",
    master: engines.Master = None,
) -> None:
    """List what each customer needs again, their next basket, or products new to them."""
    from buyagain.recommender.answering.lists import RECOMMENDATIONS
    from buyagain.settings import checked_mode

    rules = options.rules_of(exclude, unavailable, category, exclude_category, per_category)
    asked = checked_mode(mode)
    spark = engines.on_spark(engine, master) and not customer  # a few customers need no cluster
    with engines.answering(folder, database, history, reading, out, spark, master) as on:
        batches = on.recommender.recommendations(
            customer or None, history=on.history, mode=asked, at=at, k=k, rules=rules, model=model
        )
        on.write(batches, RECOMMENDATIONS, out)


def register(app: typer.Typer) -> None:
    app.command()(recommend)
