"""`buyagain together`"""

from typing import Annotated

import typer

from buyagain.cli import options


def together(
    folder: options.Model,
    product: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="What to answer for. May be repeated.", show_default="every product"
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", help="Partners for each product.")] = 10,
    out: options.Out = None,
    database: options.Database = None,
) -> None:
    """List the products that are bought in one basket with a product."""
    import buyagain
    from buyagain.output import files

    files.check_destination(out)
    table = buyagain.load(folder, database).bought_together(product or None, k=k, frame="arrow")
    files.write_table(table, table.schema, out)


def register(app: typer.Typer) -> None:
    app.command()(together)
