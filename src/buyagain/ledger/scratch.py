"""Tables kept out of memory until they are needed."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, TypeAlias

import pyarrow as pa

from buyagain.errors import StorageError

MEMORY_BYTES = 256 << 20

# Returns a table, mapping it anew on each call if it is on disk.
TableLoader: TypeAlias = Callable[[], pa.Table]


def write_arrow(table: pa.Table, file: IO[bytes]) -> None:
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def mapped(file: IO[bytes], offset: int = 0, size: int = 0) -> pa.Buffer:
    """Map part of a file. Its pages leave memory with the last array that uses them."""
    return pa.py_buffer(mmap.mmap(file.fileno(), size, offset=offset, access=mmap.ACCESS_READ))


class Scratch:
    """Keeps tables in memory up to a budget, and the rest in a temporary file.

    The file has no name, so even a killed process leaves no customer's data behind.
    """

    def __init__(self) -> None:
        self._budget = MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def fits(self, size: int) -> bool:
        """Take `size` bytes from the budget, if they are there."""
        with self._lock:
            self._budget -= size
            return self._budget >= 0

    def keep(self, table: pa.Table) -> TableLoader:
        return (lambda: table) if self.fits(table.nbytes) else self.spill(table)

    def spill(self, table: pa.Table) -> TableLoader:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.tell() + -self._file.tell() % mmap.ALLOCATIONGRANULARITY
                self._file.seek(offset)
                write_arrow(table, self._file)
                size = self._file.tell() - offset
            except OSError as error:
                raise StorageError(
                    f"Cannot write scratch data in {tempfile.gettempdir()}: {error}. "
                    "Free some space there, or point TMPDIR at a larger disk."
                ) from error
        return lambda: self._read(offset, size)

    def _read(self, offset: int, size: int) -> pa.Table:
        assert self._file is not None
        return pa.ipc.open_file(mapped(self._file, offset, size)).read_all()
