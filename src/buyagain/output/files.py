"""Write results as CSV, Parquet or JSON Lines, into a database, or on a terminal."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain.errors import StorageError, UsageError
from buyagain.output.database_urls import is_url
from buyagain.output.frames import as_array, decoded, encoded
from buyagain.output.terminal import print_batches

# Text that a spreadsheet would run, or that reading would take for a number saved as a float.
# CSV gets an apostrophe before it, which reading takes off. Text that already starts with
# apostrophes gets one more, so that it too comes back as it was.
GUARDED = r"'*(?:\s*[=+\-@]|[\t\r]|\d+[.,]00?$)"

BATCH_ROWS = 250_000

Rows: TypeAlias = pa.Table | pa.RecordBatch


def file_of(out: str | Path | None) -> Path | None:
    """Return the file that results go to, unless they go to a database or standard output."""
    return None if out is None or is_url(out) else Path(out)


def check_destination(
    path: str | Path | None, sources: Iterable[str | Path] = (), endings: Collection[str] = ()
) -> None:
    """Refuse a path that cannot be written, before any long work is done for it."""
    if path is None:
        return
    if is_url(path) and not endings:
        from buyagain.output.database import OutputTable

        OutputTable(str(path)).check()
        return
    path, endings = Path(path), endings or _WRITERS
    if path.suffix.lower() not in endings:
        raise UsageError(
            f"Cannot tell which format to write to {path}. End its name with {', '.join(endings)}."
        )
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} exists and is not a file. Choose another name.")
    if path.exists() and any(os.path.isfile(s) and path.samefile(s) for s in sources):  # noqa: PTH113
        raise UsageError(f"{path} is being read, and would be overwritten. Choose another name.")
    if not path.parent.is_dir():
        raise UsageError(f"The folder {path.parent} does not exist. Create it or choose another.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise StorageError(f"The folder {path.parent} cannot be written to. Choose another.")


def write_table(rows: Rows | Iterable[Rows], schema: pa.Schema, path: str | Path | None) -> int:
    """Write the columns of `schema` batch by batch, and return the number of rows.

    `path` may be a database's URL. Without one they go to standard output: as a table on a
    terminal, and otherwise as CSV.
    """
    check_destination(path)
    written = 0

    def batches() -> Iterator[Rows]:
        nonlocal written
        for batch in [rows] if isinstance(rows, Rows) else rows:
            written += len(batch)
            for start in range(0, len(batch), BATCH_ROWS):
                yield batch.slice(start, BATCH_ROWS).select(schema.names)

    if is_url(path):
        from buyagain.output.database import OutputTable

        OutputTable(str(path)).replace(batches(), schema)
    elif path is not None:
        with whole_file(path) as file:
            _WRITERS[Path(path).suffix.lower()](batches(), schema, file)
    elif sys.stdout.isatty():
        print_batches(batches(), schema)
    else:
        sys.stdout.flush()
        _write_csv(batches(), schema, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    return written


@contextmanager
def whole_file(path: str | Path) -> Iterator[IO[bytes]]:
    """Open a file that appears whole or not at all, and that only its owner can read."""
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".buyagain-", dir=target.parent) as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                yield file
            Path(file.name).replace(target)
    except OSError as error:
        raise StorageError(f"Could not write {path}: {error.strerror or error}.") from error


def _write_parquet(batches: Iterator[Rows], schema: pa.Schema, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write(batch.cast(schema))


def _write_csv(batches: Iterator[Rows], schema: pa.Schema, file: IO[bytes]) -> None:
    file.write((",".join(_csv_text(pa.array(schema.names)).to_pylist()) + "\n").encode())
    before = ["", *[","] * (len(schema) - 1)]
    for batch in batches:
        cells = [_spelled(column, _csv_text, dates="{}") for column in batch.columns]
        file.write(_joined(before, cells, end="\n", null=""))


def _write_jsonl(batches: Iterator[Rows], schema: pa.Schema, file: IO[bytes]) -> None:
    before = [f"{',' if at else '{'}{json.dumps(name)}:" for at, name in enumerate(schema.names)]
    for batch in batches:
        cells = [_spelled(column, _json_text, dates='"{}"') for column in batch.columns]
        file.write(_joined(before, cells, end="}\n", null="null"))


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".jsonl": _write_jsonl}


def _spelled(column: pa.Array, spell: Callable[[pa.Array], pa.Array], dates: str) -> pa.Array:
    """Return each cell as it stands in the file. Text is escaped once per distinct value."""
    if pa.types.is_floating(column.type):
        return as_array(pc.if_else(pc.is_finite(column), column, None).cast(pa.string()))
    column = encoded(column)
    if len(column.dictionary) > len(column):
        column = encoded(decoded(column))
    kind, text = column.dictionary.type, column.dictionary.cast(pa.string())
    if pa.types.is_temporal(kind):
        text = pc.binary_join_element_wise(*dates.split("{}"), text)
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        text = spell(text)
    return text.take(column.indices)


def _csv_text(text: pa.Array) -> pa.Array:
    guarded = pc.binary_join_element_wise("'", text, "")
    text = pc.if_else(pc.match_substring_regex(text, f"^{GUARDED}"), guarded, text)
    quoted = pc.binary_join_element_wise('"', '"', pc.replace_substring(text, '"', '""'))
    # Some spreadsheets split at semicolons and tabs, which would start a new cell.
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


def _json_text(text: pa.Array) -> pa.Array:
    special = pc.match_substring_regex(text, r'["\\\x00-\x1f]').fill_null(False)
    escaped = [json.dumps(value, ensure_ascii=False) for value in text.filter(special).to_pylist()]
    quoted = pc.binary_join_element_wise('"', '"', text)
    return pc.replace_with_mask(quoted, special, pa.array(escaped, pa.string()))


def _joined(before: list[str], cells: list[pa.Array], end: str, null: str) -> pa.Buffer:
    parts = [part for pair in zip(before, cells, strict=True) for part in pair]
    lines = pc.binary_join_element_wise(
        *parts, end, "", null_handling="replace", null_replacement=null
    )
    _, offsets, data = lines.buffers()
    return data.slice(0, np.frombuffer(offsets, np.int32)[len(lines)])
