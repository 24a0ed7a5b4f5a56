"""`buyagain update`"""

from typing import Annotated, Any

import typer

from buyagain.cli import options
from buyagain.cli.commands.fit import Promotions
from buyagain.cli.console import note
from buyagain.cli.reading import ORDERS_HELP, with_reading_options


@with_reading_options
def update(
    model: options.Model,
    reading: dict[str, Any],
    orders: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ORDERS]...", help=ORDERS_HELP, show_default=False),
    ] = None,
    products: options.Products = None,
    promotions: Promotions = None,
    database: options.Database = None,
) -> str:
    """Add new orders and live events to a model. Without ORDERS, ask its shop what changed."""
    import buyagain
    from buyagain.days import to_date
    from buyagain.recommender.lifecycle.builder import read_changes
    from buyagain.recommender.lifecycle.off_sale import suggest_sku_map
    from buyagain.storage import folder

    folder.current_version(model)  # refuse any other folder before putting a lock in it
    with folder.writer_lock(model):
        recommender = buyagain.load(model, database)
        read = read_changes(recommender.contents, orders or None, reading)
        if read is not None:
            note(read.report.summary())
        recommender.update(read, products=products, promotions=promotions, reading=reading)
        recommender.save(model)
    suggest_sku_map(recommender.contents, model)
    return f"Updated {model}, with orders through {to_date(recommender.day - 1)}."


def register(app: typer.Typer) -> None:
    app.command()(update)
