"""CSV and its relatives, with any usual separator and with titles above the header."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from buyagain.errors import DataError
from buyagain.ingest.sources import table as tables
from buyagain.ingest.sources.table import HEADER_ROWS, Chunk, RawTable, find_header

SEPARATORS = ",;\t|"
HEAD_BYTES = 2**20
BLOCK_BYTES = 2**20  # and so the longest row that is sure to be read
MAX_RAGGED_ROWS = 500_000


def open_delimited(path: Path, label: str, known: Collection[str]) -> RawTable:
    """Open UTF-8 text. Its separator is the one under which a row looks most like a header."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        lines = io.StringIO(file.read(HEAD_BYTES), newline="").readlines()
    tried = {separator: _first_rows(lines, separator) for separator in SEPARATORS}
    found = {s: find_header([row for row, _ in rows], known) for s, rows in tried.items()}
    separator = max(SEPARATORS, key=lambda separator: found[separator][0])
    score, position = found[separator]
    if not score:
        return RawTable(label, [], lambda _: iter(()))
    (names, end), *body = tried[separator][position:]

    # Some writers end the header, or every row but the header, with a separator.
    widths = Counter(len(row) for row, _ in body if row)
    width = widths.most_common(1)[0][0] if widths else len(names)
    if any(names[width:]) or any(any(row[len(names) :]) for row, _ in body):
        width = len(names)
    start = len("".join(lines[:end]).encode(errors="surrogateescape"))
    reader = _Reader(path, label, separator, width, start, first_row=position + 2)
    names = [name.lstrip("\ufeff").strip() for name in names[:width]]
    rows = path.stat().st_size * len(lines) // sum(map(len, lines))
    return RawTable(label, names, reader.read, rows=rows, separator=separator)


def _first_rows(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """Return the first rows, each with the number of lines used up to its end."""
    unmarked = (line.removeprefix("\ufeff") for line in lines)
    reader, rows = csv.reader(unmarked, delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):
        for row in islice(reader, HEADER_ROWS):
            rows.append((row, reader.line_num))
    return rows


@dataclass
class _Reader:
    path: Path
    label: str
    separator: str
    width: int
    start: int
    first_row: int

    def read(self, columns: list[int]) -> Iterator[Chunk]:
        """Yield chunks, parsing the next while the caller works on the last."""
        chunks = self._chunks(columns)
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, chunks, None)
            while chunk := coming.result():
                coming = pool.submit(next, chunks, None)
                yield chunk

    def _chunks(self, columns: list[int]) -> Iterator[Chunk]:
        if self.start >= self.path.stat().st_size:
            return
        # The last column is read too, because a quote left open there would go unnoticed.
        wanted = [*columns, *({self.width - 1} - set(columns))]
        ragged: deque[tuple[int, str]] = deque()
        next_row, held, size = self.first_row, [], 0
        for batch in self._batches(wanted, ragged):
            held.append(batch)
            size += batch.nbytes
            if sum(map(len, held)) >= tables.CHUNK_ROWS or size > 2**27:
                chunk = self._chunk(held, wanted, len(columns), ragged, next_row)
                next_row, held, size = next_row + len(chunk.rows), [], 0
                yield chunk
        if held or ragged:
            yield self._chunk(held, wanted, len(columns), ragged, next_row)

    def _batches(self, wanted: list[int], ragged: deque[tuple[int, str]]) -> Iterator[pa.Table]:
        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append((row.number + self.first_row - 1, row.text))
            return "skip" if len(ragged) < MAX_RAGGED_ROWS else "error"

        names = [str(column) for column in range(self.width)]
        reading = arrow_csv.ReadOptions(
            column_names=names, block_size=BLOCK_BYTES, use_threads=False
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[column] for column in wanted],
        )
        file = pa.OSFile(str(self.path))
        file.seek(self.start)
        try:
            yield from arrow_csv.open_csv(file, reading, parsing, converting)
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                problem = "mixes encodings. Save it as UTF-8, or name one with --encoding"
            elif len(ragged) >= MAX_RAGGED_ROWS:
                problem = f"has too many rows without {self.width} cells, from line {ragged[0][0]}"
            else:
                problem = 'has a row longer than 1 MB. Look for a quote (") that is never closed'
            raise DataError(f"{self.label} {problem}.") from None

    def _chunk(
        self,
        batches: list[pa.RecordBatch],
        wanted: list[int],
        asked: int,
        ragged: deque[tuple[int, str]],
        first_row: int,
    ) -> Chunk:
        """Join batches, putting back in place the rows that had too few or too many cells."""
        schema = pa.schema([(str(column), pa.string()) for column in wanted])
        table, malformed = pa.Table.from_batches(batches, schema), None
        positions: list[int] = []
        split = []
        while ragged and ragged[0][0] <= first_row + len(table) + len(positions):
            number, written = ragged.popleft()
            positions.append(number - first_row)
            split.append(self._split(written, number))
        if positions:
            mended = [[row[at] if at < len(row) else "" for row in split] for at in wanted]
            problems = [
                f"{len(row)} cells under {self.width} columns" if any(row[self.width :]) else None
                for row in split
            ]
            regular = np.delete(np.arange(len(table) + len(positions)), positions)
            order = np.argsort(np.concatenate([regular, positions]))
            malformed = pa.array([None] * len(table) + problems, pa.string()).take(order)
            table = pa.concat_tables([table, pa.table(mended, schema=schema)]).take(order)
        for column in table.columns:
            self._refuse_open_quote(column, first_row)
        rows = pa.array(np.arange(first_row, first_row + len(table), dtype=np.int32))
        return Chunk(table.columns[:asked], rows, malformed)

    def _split(self, written: str, number: int) -> list[str]:
        rows = _first_rows([written], self.separator)
        cells = rows[0][0] if rows else [written] * (self.width + 1)
        for cell in cells:
            if "\n" in cell:
                self._refuse_open_quote(pa.chunked_array([[cell]]), number)
        return cells

    def _refuse_open_quote(self, column: pa.ChunkedArray, first_row: int) -> None:
        """Refuse a cell that holds what look like further rows of orders."""
        if not any((np.frombuffer(c.buffers()[2] or b"", "u1") == 10).any() for c in column.chunks):
            return
        like_a_row = rf"\n([^\n]*{re.escape(self.separator)}){{{min(self.width, 20) - 1}}}"
        with_a_date = r"\n.*\d+[-/.]\d\d?[-/.]\d\d"
        found = [pc.match_substring_regex(column, rule) for rule in (like_a_row, with_a_date)]
        if (position := pc.index(pc.and_(*found), True).as_py()) >= 0:
            raise DataError(
                f'{self.label}, line {first_row + position}: a quote (") is never closed, so '
                "the lines after it have become part of one cell. Close or remove the quote."
            )
