"""Turn paths, folders, globs, URLs and frames into tables."""

import glob
import os
import re
import sys
from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from buyagain.errors import DataError, UsageError
from buyagain.ingest.options import Options
from buyagain.ingest.sources.databases import open_query
from buyagain.ingest.sources.files import Files, may_hold_data, private_copy
from buyagain.ingest.sources.table import Chunk, RawTable, in_memory
from buyagain.output.database_urls import is_url
from buyagain.output.frames import as_table, kind_of


def flatten_sources(sources: Iterable[Any]) -> list[Any]:
    return [s for item in sources for s in (item if isinstance(item, list | tuple) else [item])]


def open_tables(
    sources: Iterable[Any], known: Collection[str], options: Options
) -> Generator[RawTable, None, None]:
    """Yield each table in the sources. One must be read before the next is asked for.

    `known` holds the normalized column names by which a header can be told from a title.
    """
    files = Files(known, options)
    for source in sources:
        if kind_of(source):
            yield in_memory("the frame", as_table(source))
        elif not isinstance(source, str | os.PathLike):
            raise UsageError(
                f"Cannot read a {type(source).__name__}. Give a path, a database URL, or a "
                "pandas, Polars or Arrow frame."
            )
        elif is_url(name := os.fspath(source)):
            with open_query(name, options.query) as table:
                yield table
        elif name == "-":
            with private_copy(sys.stdin.buffer) as copy:
                yield from files.open(copy, "standard input")
        else:
            for path in matching_paths(name):
                try:
                    yield from _open_path(path, files)
                except PermissionError as error:
                    raise DataError(f"No permission to read {error.filename or path}.") from None


def matching_paths(name: str) -> list[Path]:
    path = os.path.expanduser(name)  # noqa: PTH111
    found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))  # noqa: PTH110, PTH207
    if not found:
        shown = re.sub(r"(?i)(password=)\S+|(:)[^:]*(?=@)", r"\1\2***", name)
        raise DataError(f"There is no file {shown!r}. Check the name and the folder.")
    return [Path(match) for match in found]


def data_files_in(folder: Path) -> list[Path]:
    members = sorted(folder.rglob("*"))
    return [one for one in members if one.is_file() and may_hold_data(one.relative_to(folder))]


def _open_path(path: Path, files: Files) -> Iterator[RawTable]:
    if path.is_dir():
        for member in data_files_in(path):
            yield from (replace(t, optional=True) for t in _open_path(member, files))
    elif path.is_file():
        piece = re.match(r"part[-.]\d+(?:-([0-9a-f-]{36}))?", path.name)
        for table in files.open(path, str(path)):
            piece_of = piece and f"{path.parent}/{piece[1]}"
            yield replace(_with_partition_columns(table, path), piece_of=piece_of)
    else:
        with path.open("rb") as pipe, private_copy(pipe) as copy:
            yield from files.open(copy, str(path))


def _with_partition_columns(table: RawTable, path: Path) -> RawTable:
    """Add the columns that a partitioned data set keeps in folder names, as in date=2025-01-06."""
    folders = [unquote(folder).partition("=") for folder in path.parent.parts if "=" in folder]
    values, width = [value for _, _, value in folders], len(table.names)

    def read(columns: list[int]) -> Iterator[Chunk]:
        for chunk in table.read([at for at in columns if at < width]):
            added = [
                pa.repeat(values[at - width], len(chunk.rows)) for at in columns if at >= width
            ]
            yield replace(chunk, columns=[*chunk.columns, *added])

    names = [*table.names, *(name for name, _, _ in folders)]
    return replace(table, names=names, read=read) if folders and width else table
