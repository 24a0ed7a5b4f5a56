"""What every kind of source becomes: column names, and chunks of the columns asked for."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

CHUNK_ROWS = 1_000_000
# How far down a header may stand, below titles and empty rows.
HEADER_ROWS = 50


@dataclass
class Chunk:
    columns: Sequence[pa.Array | pa.ChunkedArray]
    rows: pa.Array  # int32 numbers, as the source's own editor would show them
    malformed: pa.Array | None = None  # for a row that could not be split into cells, the reason


@dataclass
class RawTable:
    label: str
    names: list[str]
    read: Callable[[list[int]], Iterator[Chunk]]
    # Found in a folder, archive or workbook, where not every table need hold orders.
    optional: bool = False
    rows: int = 0  # roughly, for showing progress; 0 if unknown
    separator: str | None = None
    encoding: str | None = None  # of text that is not UTF-8
    # Pieces of one table, such as Spark writes, share this and are never copies of each other.
    piece_of: str | None = None
    # The day on which a shop's API gave these orders.
    fetched_on: int | None = None


@lru_cache(maxsize=4096)
def normalize_name(name: str | None) -> str:
    """Drop letter case, accents and punctuation: 'Order Date' and order_date are the same."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name or "").casefold())


def find_header(rows: Iterable[Sequence[str | None]], known: Collection[str]) -> tuple[float, int]:
    """Return the score and position of the row with most known names, or else most cells."""
    best = (0.0, 0)
    for position, row in enumerate(rows):
        keys = {normalize_name(cell) for cell in row} - {""}
        familiar = sum(name in known for name in keys)
        score = familiar if familiar > 1 else len(keys) / (len(keys) + 1)
        if score > best[0]:
            best = (score, position)
    return best


def numbered_chunks(
    tables: Iterable[pa.Table | pa.RecordBatch], first_row: int = 1
) -> Iterator[Chunk]:
    """Turn consecutive tables into chunks, cutting up those that are much too long."""
    for table in tables:
        pieces = max(len(table) // CHUNK_ROWS, 1)
        size = max(-(-len(table) // pieces), 1)
        for start in range(0, len(table), size):
            piece = table.slice(start, size)
            rows = np.arange(first_row, first_row + len(piece), dtype=np.int32)
            yield Chunk(piece.columns, pa.array(rows))
            first_row += len(piece)


def in_memory(label: str, table: pa.Table, first_row: int = 1) -> RawTable:
    def read(columns: list[int]) -> Iterator[Chunk]:
        return numbered_chunks([table.select(columns)], first_row)

    return RawTable(label, table.column_names, read, rows=len(table))
