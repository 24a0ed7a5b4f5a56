"""A calendar of promotion days, past and planned."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import date
from typing import Any

import numpy as np

from buyagain.days import to_date, to_day
from buyagain.errors import DataError
from buyagain.ingest.formats import describe_columns
from buyagain.ingest.formats.format import assign_columns
from buyagain.ingest.inference import read_chunks
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.dates import DateParser
from buyagain.ingest.sources import open_tables
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.numeric.arrays import IntArray

COLUMNS = {
    "start": "start|start_date|starts_at|from|first_day|date|day",
    "end": "end|end_date|ends_at|to|until|last_day",
}
MAX_DAYS = 92


def read_promotions(source: Any, reading: Mapping[str, Any] | None = None) -> IntArray:
    """Return the sorted days of a table of `start` and `end`, or of a list of dates."""
    if isinstance(source, list | tuple | set) and all(isinstance(one, date) for one in source):
        return np.unique(np.array([to_day(one) for one in source], np.int64))
    known = {normalize_name(name) for choices in COLUMNS.values() for name in choices.split("|")}
    day_first = (reading or {}).get("day_first")
    with closing(open_tables([source], known, Options())) as tables:
        days = [day for table in tables for span in _spans(table, day_first) for day in span]
    return np.unique(np.array(days, np.int64))


def _spans(table: RawTable, day_first: bool | None) -> Iterator[range]:
    positions = assign_columns(COLUMNS, table.names, {})
    if "start" not in positions:
        raise DataError(
            f"The promotion calendar, {table.label}, needs a column 'start', and may have 'end'. "
            f"{describe_columns(table)}"
        )
    chunks, parser = list(read_chunks(table, positions)), DateParser(day_first)
    for cells in chunks:
        for role in positions:
            parser.observe(cells[role])
    parser.infer_format(table.label)
    for cells in chunks:
        columns = [_days(cells[role], parser, table) for role in ("start", "end") if role in cells]
        for start, end in zip(columns[0], columns[-1], strict=True):
            if start is None and end is None:
                continue
            first, last = end if start is None else start, start if end is None else end
            if not 0 <= last - first < MAX_DAYS:
                raise DataError(
                    f"A promotion in {table.label} runs from {to_date(first)} to {to_date(last)}. "
                    f"Give each from 1 to {MAX_DAYS} days, with its last day as the end."
                )
            yield range(first, last + 1)


def _days(column: Any, parser: DateParser, table: RawTable) -> list[Any]:
    """Return day numbers, and None for empty cells."""
    dates = parser.read(column).to_pylist()
    for written, day in zip(column.to_pylist(), dates, strict=True):
        if written and not day:
            raise DataError(f"{written!r} in {table.label} is not a date. Write it as YYYY-MM-DD.")
    return [day and to_day(day) for day in dates]
