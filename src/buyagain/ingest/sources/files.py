"""Open a file by what it holds, whatever its name. Archives are unpacked within limits."""

import gzip
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from buyagain.errors import DataError, StorageError
from buyagain.ingest.options import Options
from buyagain.ingest.sources import workbooks
from buyagain.ingest.sources.databases import open_query
from buyagain.ingest.sources.delimited import open_delimited
from buyagain.ingest.sources.encoding import UTF_8, encoding_of
from buyagain.ingest.sources.table import CHUNK_ROWS, Chunk, RawTable, numbered_chunks

# An archive may unpack to this many times its size, or to the allowance if that is more.
MAX_GROWTH = 200
ALLOWANCE_BYTES = 2**28
MAX_NESTING = 2
MAX_MEMBERS = 10_000

_BLOCK = 2**20
_ENDINGS = r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|pq|xls[xmb]?|ods|zip|gz)"


def may_hold_data(path: PurePath) -> bool:
    """Tell the data in a folder or archive from what tools leave beside it."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not hidden and bool(re.fullmatch(_ENDINGS, path.suffix.lower()))


@contextmanager
def private_copy(
    stream: IO[bytes] | io.BufferedIOBase, budget: "_UnpackBudget | None" = None
) -> Iterator[Path]:
    """Copy a stream into a folder that only its owner can enter, and remove it afterwards."""
    with tempfile.TemporaryDirectory(prefix="buyagain-") as folder:
        try:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                while block := stream.read(_BLOCK):
                    if budget:
                        budget.use(len(block))
                    file.write(block)
        except OSError as error:
            if error.errno is None:
                raise
            raise StorageError(
                f"Cannot make a working copy in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or point TMPDIR at a larger disk."
            ) from error
        yield Path(file.name)


@dataclass
class _UnpackBudget:
    """The bytes that one file, with every archive inside it, may still unpack to."""

    label: str
    left: int

    def use(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise DataError(
                f"{self.label} unpacks to more than {MAX_GROWTH} times its size. If it really "
                "holds orders, unpack it yourself, or save a workbook as CSV."
            )


@dataclass
class Files:
    known: Collection[str]
    options: Options

    def open(self, path: Path, label: str) -> Iterator[RawTable]:
        budget = _UnpackBudget(label, max(ALLOWANCE_BYTES, MAX_GROWTH * path.stat().st_size))
        return self._open(path, label, budget, depth=0)

    def _open(
        self, path: Path, label: str, budget: _UnpackBudget, depth: int
    ) -> Iterator[RawTable]:
        with path.open("rb") as file:
            head = file.read(16)
        if head.startswith(b"PAR1"):
            yield _open_parquet(path, label)
        elif head.startswith(b"SQLite format 3"):
            with open_query(f"sqlite:///{path}", self.options.query) as table:
                yield table
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            yield from workbooks.open_workbook(path, label, self.known)
        elif head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            unpack = self._open_zip if head.startswith(b"PK") else self._open_gzip
            try:
                yield from unpack(path, label, budget, depth)
            except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
                raise DataError(f"{label} is damaged ({error}). Export it again.") from None
        else:
            yield from self._open_text(path, label)

    def _unpack(
        self, stream: IO[bytes] | gzip.GzipFile, label: str, budget: _UnpackBudget, depth: int
    ) -> Iterator[RawTable]:
        if depth == MAX_NESTING:
            raise DataError(f"{label} lies more than {MAX_NESTING} archives deep. Unpack it.")
        with private_copy(stream, budget) as copy:
            yield from self._open(copy, label, budget, depth + 1)

    def _open_gzip(
        self, path: Path, label: str, budget: _UnpackBudget, depth: int
    ) -> Iterator[RawTable]:
        with gzip.open(path) as stream:
            yield from self._unpack(stream, label, budget, depth)

    def _open_zip(
        self, path: Path, label: str, budget: _UnpackBudget, depth: int
    ) -> Iterator[RawTable]:
        with zipfile.ZipFile(path) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.filename)
            if len(members) > MAX_MEMBERS:
                raise DataError(f"{label} holds more than {MAX_MEMBERS:,} files. Unpack it.")
            declared = sum(member.file_size for member in members)
            if workbooks.is_workbook(archive):
                budget.use(declared)
                workbooks.check_extent(archive, label)
                yield from workbooks.open_workbook(path, label, self.known)
                return
            replace(budget).use(declared)
            for member in members:
                if member.is_dir() or not may_hold_data(PurePath(member.filename)):
                    continue
                try:
                    stream = archive.open(member)
                except RuntimeError:
                    raise DataError(
                        f"{label} has a password or an unusual compression. Unpack it first."
                    ) from None
                with stream:
                    for table in self._unpack(stream, f"{label}/{member.filename}", budget, depth):
                        yield replace(table, optional=True)

    def _open_text(self, path: Path, label: str) -> Iterator[RawTable]:
        encoding = encoding_of(path)
        if encoding in ("cp1252", None):
            encoding = self.options.encoding or encoding
        if encoding is None:
            raise DataError(
                f"{label} is not CSV, JSON Lines, Parquet, a workbook, gzip or zip. If it is text "
                "in an unusual encoding, name that with --encoding."
            )
        if encoding in UTF_8:
            yield self._open_utf8(path, label)
            return
        try:
            with (
                pa.OSFile(str(path)) as file,
                private_copy(pa.transcoding_input_stream(file, encoding, "utf-8")) as copy,
            ):
                yield replace(self._open_utf8(copy, label), encoding=encoding)
        except UnicodeError:
            raise DataError(
                f"{label} is not all {encoding} text. Try another --encoding."
            ) from None

    def _open_utf8(self, path: Path, label: str) -> RawTable:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(4096).lstrip()
        if re.match(r'\{\s*["}]|\[\s*[{\]]', head):
            from buyagain.ingest.sources.json_lines import open_json

            return open_json(path, label, is_array=head[0] == "[")
        return open_delimited(path, label, self.known)


def _open_parquet(path: Path, label: str) -> RawTable:
    import pyarrow.parquet as pq

    @contextmanager
    def as_data_errors() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{label} is damaged ({error}). Export it again.") from None

    with as_data_errors():
        schema, rows = pq.read_schema(path), pq.read_metadata(path).num_rows

    def read(columns: list[int]) -> Iterator[Chunk]:
        names = [schema.names[at] for at in columns]
        flat = [schema.names[at] for at in columns if not pa.types.is_nested(schema.types[at])]
        with as_data_errors(), pq.ParquetFile(path, read_dictionary=flat, pre_buffer=False) as file:
            yield from numbered_chunks(
                b.select(names) for b in file.iter_batches(CHUNK_ROWS, None, names)
            )

    return RawTable(label, schema.names, read, rows=rows)
