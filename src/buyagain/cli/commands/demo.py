"""`buyagain demo`"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from buyagain.cli.console import note

HOUSEHOLD = "1333"


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Open a small storefront instead.")
    ] = False,
    port: Annotated[int, typer.Option(help="The storefront's port.")] = 8000,
) -> None:
    """Try buyagain on a year of a US grocer's orders: The Complete Journey, from 84.51°."""
    import buyagain
    from buyagain.cli.comparison import print_comparison
    from buyagain.ingest.complete_journey import complete_journey
    from buyagain.terminal import print_table

    table, catalogue = complete_journey()
    orders = buyagain.read_orders(table)
    note(f"The Complete Journey, from 84.51°. {orders.report.summary()}")
    if serve:
        from buyagain.service.storefront import serve_storefront

        with tempfile.TemporaryDirectory() as scratch:
            buyagain.fit(orders, products=catalogue, out=Path(scratch) / "model")
            serve_storefront(Path(scratch) / "model", port=port)
        return
    note("Backtesting on the last two weeks. A first run also compiles, which later runs skip.")
    backtest = buyagain.evaluate(orders, products=catalogue, folds=2, due=False)
    print_comparison(backtest, brief=True)
    model = buyagain.fit(orders, products=catalogue, modes=["again"], due=False)
    listed = model.answer(model.history(HOUSEHOLD), model.day)
    print()
    print_table(
        f"What household {HOUSEHOLD} needs again",
        ["product", "why"],
        ([row.name or row.product, row.reason] for row in listed),
        text_columns=(0, 1),
    )
    print("Now with your own orders: buyagain evaluate ORDERS")


def register(app: typer.Typer) -> None:
    app.command()(demo)
