"""What must outlive the live database and any one version of the model.

Two small files in the model folder name nobody. One says which database is the folder's, how far
its record of messages had come, and who was erased. The other holds every refusal of e-mail. Both
only grow, so an older copy can always be merged with a newer one.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from buyagain.errors import StorageError
from buyagain.ledger.choices import Choice
from buyagain.ledger.forgotten import Erasure
from buyagain.ledger.spelling import lower_case
from buyagain.output.files import whole_file
from buyagain.storage.folder import flush

WITNESS_FILE, REFUSALS_FILE = "witness.json", "refusals.json"


class Safeguard(msgspec.Struct):
    def merge(self, other: Self) -> None:
        raise NotImplementedError


Kept = TypeVar("Kept", bound=Safeguard)


class Witness(Safeguard):
    identity: str = ""
    key: str = ""  # of the erasures' hashes
    # The database's count of lists when the last was recorded, and that list's day.
    serial: int = 0
    day: int = 0
    erasures: dict[str, Erasure] = {}

    def merge(self, other: Self) -> None:
        self.identity, self.key = self.identity or other.identity, self.key or other.key
        self.serial, self.day = max(self.serial, other.serial), max(self.day, other.day)
        self.erasures |= newer(other.erasures, self.erasures)


def newer(these: dict[str, Erasure], than: dict[str, Erasure]) -> dict[str, Erasure]:
    return {k: one for k, one in these.items() if k not in than or one.changed > than[k].changed}


class Refusals(Safeguard):
    """By a hash of the id or address: the latest with a time of day, and the latest without."""

    latest: dict[str, list[Choice]] = {}

    def add(self, refusals: Iterable[tuple[str, Choice]]) -> None:
        self._add((_digest(name), one) for name, one in refusals)

    def merge(self, other: Self) -> None:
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
    """Yield a file's contents, and merge any change to them into it when the block ends.

    Nothing is kept where nothing can be written, as in a replica's folder.
    """
    before = msgspec.json.encode(kept := read(path, kind))
    yield kept
    if msgspec.json.encode(kept) != before and os.access(path.parent, os.W_OK):
        from filelock import FileLock

        with FileLock(path.with_name(f".{path.name}.lock"), mode=0o600):
            kept.merge(read(path, kind))
            with whole_file(path) as file:
                file.write(msgspec.json.encode(kept))
                file.flush()
                os.fsync(file.fileno())
        flush(path.parent)


def keep_refusals(folder: Path, refusals: Iterable[tuple[str, Choice]]) -> None:
    with changing(folder / REFUSALS_FILE, Refusals) as kept:
        kept.add(refusals)
