"""`buyagain serve` and `buyagain demo`"""

import socket
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from buyagain.cli.console import note
from buyagain.cli.options import flag, refuse
from buyagain.days import to_date
from buyagain.errors import UsageError
from buyagain.service.settings import ServiceSettings

if TYPE_CHECKING:
    import pyarrow as pa

    from buyagain.ingest import Orders

HOUSEHOLD = "1333"


def serve(settings: ServiceSettings) -> None:
    """Answer over HTTP, fresh after every order."""
    from buyagain.service import server

    server.serve(settings)


def demo(
    context: typer.Context,
    serve: Annotated[bool, flag("Open a small storefront instead.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The storefront's port.")] = 8000,
) -> None:
    """Try buyagain on a year of a US grocer's orders: The Complete Journey, from 84.51°."""
    import buyagain
    from buyagain.cli.comparison import print_comparison
    from buyagain.output.terminal import print_table

    if serve:
        _open_storefront(port)
        return
    refuse(context, ["port"], "without --serve")
    orders, catalogue = _grocer()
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


def _grocer() -> tuple["Orders", "pa.Table"]:
    import buyagain
    from buyagain.ingest.sources.complete_journey import complete_journey

    table, catalogue = complete_journey()
    orders = buyagain.read_orders(table)
    note(f"The Complete Journey, from 84.51°. {orders.report.summary()}")
    return orders, catalogue


def _open_storefront(port: int) -> None:
    import buyagain

    # The port is held during the fit, so that nobody waits for the fit only to be refused.
    try:
        reserved = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None
    with tempfile.TemporaryDirectory() as scratch:
        with reserved:
            port = reserved.getsockname()[1]
            orders, catalogue = _grocer()
            folder = Path(scratch) / "model"
            at = str(to_date(buyagain.fit(orders, products=catalogue, out=folder).day))
        settings = ServiceSettings(folder, port=port, workers=1, at=at, storefront=True)
        note(f"In a moment the shop opens at {settings.url}/ (Ctrl-C closes it).")
        serve(settings)
