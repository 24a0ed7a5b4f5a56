"""The flags that say how to read orders, shared by every command that reads them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

ORDERS_HELP = (
    "Files, folders, globs, shopify://NAME, woocommerce://HOST, or a database URL with --query."
)

_COLUMNS = {
    "customer": "who bought",
    "product": "what was bought",
    "date": "when it was bought",
    "quantity": "how many were bought",
    "amount": "what the whole line cost",
    "order": "the order's id",
    "status": "whether the order was cancelled",
}

# Each option of read_orders: its type, flag, placeholder and help.
_FLAGS: dict[str, tuple[Any, str, str | None, str]] = {
    **{
        f"{role}_column": (str, f"--{role}-column", "NAME", f"The column that gives {meaning}.")
        for role, meaning in _COLUMNS.items()
    },
    "format": (str, "--format", "NAME", "The kind of export, or 'plain'. Recognised by default."),
    "day_first": (bool, "--day-first/--month-first", None, "How to read a date like 01/02/2025."),
    "date_format": (str, "--date-format", "PATTERN", "An unusual date format, like %y-%m-%d."),
    "decimal_comma": (bool, "--decimal-comma/--decimal-point", None, "How to read 1,234."),
    "timezone": (str, "--timezone", "ZONE", "The shop's zone, like Europe/Oslo, for UTC stamps."),
    "encoding": (str, "--encoding", "NAME", "For text not in UTF-8, UTF-16 or Windows-1252."),
    "sku_map": (str, "--sku-map", "FILE", "Renamed or replaced SKUs, in columns 'old' and 'new'."),
    "guests": (list[str], "--guest", "ID", "A customer id that guests share. May be repeated."),
    "statuses": (
        list[str],
        "--status",
        "NAME=KIND",
        "What a status of your own means: sale, void or unpaid. May be repeated.",
    ),
    "add_ons": (list[str], "--add-on", "ID", "Leave out this SKU or name. May be repeated."),
    "keep_products": (list[str], "--keep-product", "ID", "Keep this SKU or name. May be repeated."),
    "item_separator": (str, "--item-separator", "TEXT", "What separates the items in one cell."),
    "phone_region": (str, "--phone-region", "CODE", "The country of local numbers, like GB."),
    "query": (str, "--query", "SQL", "The SELECT that gives the orders in a database."),
}


def with_reading_options(command: Callable[..., object]) -> Callable[..., object]:
    """Give a command the reading flags, and hand it those that were set as `reading`."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [value for name, value in signature.parameters.items() if name != "reading"]
    for name, (kind, flag, placeholder, text) in _FLAGS.items():
        option = typer.Option(
            flag, metavar=placeholder, help=text, show_default=False, rich_help_panel="Reading"
        )
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))

    @functools.wraps(command)
    def run(**arguments: Any) -> object:
        given = {name: arguments.pop(name) for name in _FLAGS}
        return command(**arguments, reading={name: v for name, v in given.items() if v is not None})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
