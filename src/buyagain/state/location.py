"""Where a model folder's live database is, and how the folder remembers it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from buyagain.errors import BuyAgainError, StorageError
from buyagain.storage.folder import current_version
from buyagain.storage.safeguards import WITNESS_FILE
from buyagain.storage.version import read_manifest

SQLITE_FILE = "state.db"
POINTER_FILE = "database.json"


class DatabaseUnavailableError(StorageError):
    """The live database did not answer. The same call may succeed later."""


class OtherDatabaseError(StorageError):
    """The database is not the one that the folder has used."""


class Pointer(msgspec.Struct, frozen=True):
    """A PostgreSQL database: its URL without the password, and an id that survives a move."""

    url: str
    identity: str


def has_database(folder: str | Path) -> bool:
    # Every answer from Python asks this, and pathlib takes ten times as long.
    names = SQLITE_FILE, POINTER_FILE, WITNESS_FILE
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in names)


def identity_in_model(folder: Path) -> str:
    """Return the identity of the database whose events the stored model took in, if any."""
    with suppress(BuyAgainError, OSError, ValueError, KeyError, TypeError):
        manifest = read_manifest(folder, current_version(folder))
        return str(manifest["event_watermark"]).partition(":")[0]
    return ""


def read_pointer(folder: Path) -> Pointer | None:
    path = folder / POINTER_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pointer)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError:
        raise StorageError(
            f"{path} is damaged. Delete it and pass the same --database URL as before."
        ) from None


def write_pointer(folder: Path, pointer: Pointer) -> None:
    with tempfile.NamedTemporaryFile(dir=folder, prefix=f".{POINTER_FILE}", delete=False) as file:
        file.write(msgspec.json.encode(pointer))
    Path(file.name).replace(folder / POINTER_FILE)
