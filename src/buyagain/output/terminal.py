"""Text and tables for a terminal."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

MAX_ROWS = 200
# A pipe has no width, and a figure that wraps there is of no use.
PIPE_WIDTH = 240


class TextTable(NamedTuple):
    """Finished cells, for a terminal or a notebook."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def printable(text: str) -> str:
    """Return users' text without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def figure(value: float | None, style: str = ".3f") -> str:
    return "–" if value is None else format(value, style)


def print_table(
    title: str | None,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    caption: str | None = None,
    text_columns: Collection[int] = (0,),
) -> None:
    """Print text to the left and figures to the right. An empty header is left out."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(
        title=title,
        title_justify="left",
        caption=caption,
        box=box.SIMPLE_HEAD if title else None,
        pad_edge=False,
        show_header=any(header),
    )
    for place, name in enumerate(header):
        table.add_column(
            name, justify="left" if place in text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else PIPE_WIDTH
    with console.capture() as padded:
        console.print(table)
    print("\n".join(line.rstrip() for line in padded.get().splitlines()))


def print_batches(batches: Iterable[pa.Table | pa.RecordBatch], schema: pa.Schema) -> None:
    """Print the first rows of some results, and say how many more there are."""
    rows: list[list[object]] = []
    total, caption = 0, None
    for batch in batches:
        rows += [list(row.values()) for row in batch[: MAX_ROWS - len(rows)].to_pylist()]
        total += len(batch)
    if total > MAX_ROWS:
        caption = f"The first {MAX_ROWS} of {total:,} rows. --out FILE writes them all."
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in schema.types]
    text_columns = [place for place, is_number in enumerate(numeric) if not is_number]
    print_table(None, schema.names, rows, caption=caption, text_columns=text_columns)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else printable(str(value))
