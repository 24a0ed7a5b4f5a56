"""JSON Lines, or one JSON array of objects. A value's type may differ from line to line."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from buyagain.errors import DataError
from buyagain.ingest.sources.table import Chunk, RawTable

ROWS = 100_000
ARRAY_BYTES = 2**28

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TEXT: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def open_json(path: Path, label: str, is_array: bool) -> RawTable:
    def lines() -> Iterator[bytes]:
        with path.open("rb") as file:
            if file.read(3) != "\ufeff".encode():
                file.seek(0)
            yield from _elements(file.read(ARRAY_BYTES), label) if is_array else file

    # Writers leave out keys whose value is null, so any line may bring a new one.
    found: dict[str, Any] = {}
    count = 0
    for line in lines():
        count += 1
        found |= _fields(line) or {}
    names = list(found)
    if not names and not is_array:
        raise DataError(f"No line of {label} is a whole JSON object. Write one object a line.")

    def read(columns: list[int]) -> Iterator[Chunk]:
        remaining, first_row = lines(), 1
        while rows := [_fields(line) for line in islice(remaining, ROWS)]:
            cells = [
                _column([row.get(names[at]) if row else None for row in rows]) for at in columns
            ]
            malformed = pa.array(
                ["not a JSON object" if row is None else None for row in rows], "str"
            )
            numbers = pa.array(range(first_row, first_row + len(rows)), pa.int32())
            yield Chunk(cells, numbers, malformed)
            first_row += len(rows)

    return RawTable(label, names, read, rows=count)


def _elements(document: bytes, label: str) -> list[bytes]:
    try:
        return [bytes(element) for element in _ARRAY.decode(document)]
    except (msgspec.DecodeError, RecursionError) as error:
        raise DataError(
            f"{label} is not a JSON array of at most 256 MB ({error}). Write one object a line."
        ) from None


def _fields(line: bytes) -> dict[str, msgspec.Raw] | None:
    try:
        return _OBJECT.decode(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None if line.strip() else {}


def _column(values: list[msgspec.Raw | None]) -> pa.Array:
    """Return text as text, and numbers, lists and objects as they were written."""
    raw = pa.array([value and bytes(value) for value in values], pa.binary()).dictionary_encode()
    return pa.array(map(_as_strings, raw.dictionary.to_pylist()), pa.string()).take(raw.indices)


def _as_strings(value: bytes) -> str | None:
    if value[:1] in b'"n':
        with suppress(ValueError, msgspec.DecodeError):
            return _TEXT.decode(value)
    return value.decode(errors="replace")
