"""Versions of a model in one folder. A crash leaves the old version or the new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from buyagain.errors import DamagedModelError, StorageError

CURRENT = "CURRENT"
VERSIONS = "versions"
MANIFEST = "manifest.json"
# Made first, so that a folder whose first save was cut short is still known to be ours.
MARK = ".buyagain"
OWNER_ONLY = 0o700
# The version before the live one stays, to go back to.
KEPT_VERSIONS = 2


def is_model(path: Path) -> bool:
    return (path / MARK).exists() or (
        (path / CURRENT).is_file() and any(path.glob(f"{VERSIONS}/*/{MANIFEST}"))
    )


def check_destination(path: Path) -> None:
    """Refuse a place that holds anything other than a model."""
    if path.exists() and not is_model(path) and (path.is_file() or any(path.iterdir())):
        raise StorageError(
            f"{path} exists and is not a model folder, so it was left as it is. "
            "Choose a new or empty folder."
        )


def current_version(path: Path) -> str:
    """Return the name of the live version."""
    if not is_model(path):
        raise StorageError(
            f"{path} is not a model folder. Make one with: buyagain fit ORDERS --out {path}"
        )
    try:
        version = (path / CURRENT).read_text().strip()
    except (FileNotFoundError, UnicodeDecodeError):
        version = ""
    if not version.isdecimal():
        raise damaged(path, f"{CURRENT} names no version")
    return version


def versions(path: Path) -> list[str]:
    return [str(number) for number in sorted(_numbers(path))]


def damaged(path: Path, cause: object) -> DamagedModelError:
    return DamagedModelError(
        f"The model folder {path} is damaged: {cause}. Restore it from a backup, or fit it again."
    )


@contextmanager
def writer_lock(path: Path) -> Iterator[None]:
    """Wait to be the only writer of a model folder. One thread may take the lock twice."""
    from filelock import FileLock

    with FileLock(path.resolve() / "writer.lock", mode=0o600, is_singleton=True):
        yield


def create(path: Path) -> None:
    """Make a model folder, unless it is one."""
    if not (path / MARK).exists():
        check_destination(path)
        path.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        (path / MARK).touch(0o600)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Hold the writer's lock on a model folder, making the folder if need be."""
    create(path)
    path.chmod(OWNER_ONLY)
    with writer_lock(path):
        yield


@contextmanager
def new_version(path: Path) -> Iterator[Path]:
    """Yield an empty directory, which becomes the live version if the block succeeds."""
    with writing(path):
        versions = path / VERSIONS
        versions.mkdir(OWNER_ONLY, exist_ok=True)
        draft = versions / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        final = versions / str(max(_numbers(path), default=0) + 1)
        try:
            draft.mkdir(OWNER_ONLY)
            yield draft
            (draft / CURRENT).write_text(f"{final.name}\n")
            for file in draft.iterdir():
                file.chmod(0o600)
                flush(file)
            flush(draft)
            draft.rename(final)
            flush(versions)
            (final / CURRENT).replace(path / CURRENT)
            flush(path)
        except OSError as error:
            raise StorageError(
                f"Cannot write the model to {path}: {error.strerror or error}. "
                "Any model that was there is unchanged."
            ) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if (final / CURRENT).exists():  # it never went live
                shutil.rmtree(final)
        prune(path, KEPT_VERSIONS)


def prune(path: Path, keep: int = 1) -> None:
    """Delete all but the live version and the `keep` − 1 before it."""
    with writer_lock(path):
        live, numbers = int(current_version(path)), _numbers(path)
        kept = sorted(number for number in numbers if number <= live)[-keep:]
        for version in (path / VERSIONS).iterdir():
            if version.name == "draft" or (
                version.name.isdecimal() and int(version.name) not in kept
            ):
                shutil.rmtree(version)


def _numbers(path: Path) -> list[int]:
    return [int(entry.name) for entry in (path / VERSIONS).iterdir() if entry.name.isdecimal()]


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
