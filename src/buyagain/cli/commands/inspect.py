"""`buyagain inspect`: show how orders are read, and what they hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from buyagain.cli.options import flag
from buyagain.workflows.settings import ORDERS, Reading

if TYPE_CHECKING:
    from buyagain.ingest.report import Report
    from buyagain.ingest.summary import OrderSummary

SOURCES_SHOWN = 10
EXAMPLES_SHOWN = 3


def inspect(
    orders: Annotated[list[str], typer.Argument(help=ORDERS)],
    reading: Reading,
    out: Annotated[
        str | None,
        flag("Write the purchases to a .csv, .parquet or .jsonl file, or a database URL.", "FILE"),
    ] = None,
) -> None:
    """Show how orders are read, what is left out and why, and whether they are enough."""
    from buyagain.ingest import read_orders
    from buyagain.ingest.summary import OrderSummary
    from buyagain.ledger.records import PAID_PURCHASES, PURCHASES
    from buyagain.output.files import check_destination, write_table
    from buyagain.output.terminal import printable

    check_destination(out, sources=orders)
    read = read_orders(*orders, **reading.options)
    if out:
        summary = OrderSummary()
        priced = read.lines.has_amounts
        purchases = map(summary.add, read.purchases_by_shard(amounts=priced))
        write_table(purchases, PAID_PURCHASES if priced else PURCHASES, out)
    else:
        summary = read.summary()
    for line in [*_sources(read.report), *_lines(read.report), *_contents(summary)]:
        print(printable(line))


def _sources(report: "Report") -> Iterator[str]:
    from buyagain.ingest.connectors import is_shop

    shown = None
    for source in report.sources[:SOURCES_SHOWN]:
        yield f"{source.label}: {source.format}"
        if source.columns != shown and not is_shop(source.label):
            for role, column in (shown := source.columns).items():
                yield f"  {role.replace('_', ' '):<16}{column}"
    if len(report.sources) > SOURCES_SHOWN:
        yield f"and {len(report.sources) - SOURCES_SHOWN:,} more"
    yield from report.all_notes(personal=True)


def _lines(report: "Report") -> Iterator[str]:
    width = len(f"{report.lines:,}")
    yield ""
    yield f"{report.lines:,} lines read"
    yield f"  {report.kept:>{width},}  kept"
    if report.returns:
        yield f"  {report.returns:>{width},}  returns, taken off the purchases that they undo"
    for reason, count in report.dropped.items():
        examples = report.examples(reason)[:EXAMPLES_SHOWN]
        several = len(report.sources) > 1
        places = [f"{Path(e.source).name}, {e}" if several else str(e) for e in examples]
        yield f"  {count:>{width},}  dropped, {reason}{': ' * bool(places)}{'; '.join(places)}"


def _contents(summary: "OrderSummary") -> Iterator[str]:
    yield ""
    if summary.purchases:
        yield (
            f"{summary.purchases:,} purchases of {summary.products:,} products by "
            f"{summary.customers:,} customers, from {summary.first} to {summary.last}"
        )
        yield (
            f"{summary.repeats / summary.purchases:.0%} are repeat purchases, made by "
            f"{summary.repeat_customers:,} customers"
        )
    if guest := summary.suspected_guest:
        yield (
            f"Customer {guest!r} made {summary.busiest[0] / summary.purchases:.0%} of them. "
            "If guests share this id, name it with --guest."
        )
    yield summary.verdict
