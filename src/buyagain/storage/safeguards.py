"""What must outlive the live database and any one version of the model.

Two small files in the model folder name nobody. One says which database is the folder's, how far
its record of messages had come, and who was erased. The other holds every refusal of e-mail. Both
only grow, so an older copy can always be merged with a newer one.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import msgspec

from buyagain.errors import StorageError
from buyagain.ledger.choices import Choice
from buyagain.ledger.forgotten import Erasure
from buyagain.ledger.spelling import lower_case
from buyagain.output.files import whole_file
from buyagain.storage.folder import flush

Kept = TypeVar("Kept", bound=msgspec.Struct)

WITNESS_FILE, REFUSALS_FILE = "witness.json", "refusals.json"


class Witness(msgspec.Struct):
    identity: str = ""
    key: str = ""  # of the erasures' hashes
    # The database's count of lists when the last was recorded, and that list's day.
    serial: int = 0
    day: int = 0
    erasures: dict[str, Erasure] = {}

    def merge(self, other: "Witness") -> None:
        self.identity, self.key = self.identity or other.identity, self.key or other.key
        self.serial, self.day = max(self.serial, other.serial), max(self.day, other.day)
        self.erasures |= newer(other.erasures, self.erasures)


def newer(these: dict[str, Erasure], than: dict[str, Erasure]) -> dict[str, Erasure]:
    return {k: one for k, one in these.items() if k not in than or one.changed > than[k].changed}


class Refusals(msgspec.Struct):
    """By a hash of the id or address: the latest with a time of day, and the latest without."""

    latest: dict[str, list[Choice]] = {}

    def add(self, refusals: Iterable[tuple[str, Choice]]) -> None:
        self._add((_digest(name), one) for name, one in refusals)

    def merge(self, other: "Refusals") -> None:
        self._add((key, one) for key, own in other.latest.items() for one in own)

    def _add(self, refusals: Iterable[tuple[str, Choice]]) -> None:
        for key, new in refusals:
            kept = {one.has_time: one for one in sorted([new, *self.latest.get(key, ())])}
            self.latest[key] = sorted(kept.values())

    def of(self, name: str) -> list[Choice]:
        return self.latest.get(_digest(name), []) if self.latest else []


def _digest(name: str) -> str:
    return blake2b(lower_case(name).encode(errors="surrogatepass"), digest_size=12).hexdigest()


def read(path: Path, kind: type[Kept]) -> Kept:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        return kind()
    except msgspec.DecodeError:
        raise StorageError(f"{path} is damaged. Restore it from a backup, or delete it.") from None


@contextmanager
def changing(path: Path, kind: type[Kept]) -> Iterator[Kept]:
    """Yield a file's contents, and have any change to them on disk when the block ends."""
    with locked(path.parent):
        before = msgspec.json.encode(kept := read(path, kind))
        yield kept
        if (after := msgspec.json.encode(kept)) != before:
            with whole_file(path) as file:
                file.write(after)
                file.flush()
                os.fsync(file.fileno())
            flush(path.parent)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which needs no file and works where nothing can be written."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def keep_refusals(folder: Path, refusals: Iterable[tuple[str, Choice]]) -> None:
    with changing(folder / REFUSALS_FILE, Refusals) as kept:
        kept.add(refusals)
