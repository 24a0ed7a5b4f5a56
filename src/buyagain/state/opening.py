"""Choose a folder's database, and never a different one from last time without saying so."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from buyagain.errors import StorageError, UsageError
from buyagain.progress import log
from buyagain.state import erasures, location, tables
from buyagain.state.database import Database, PostgreSQL, SQLite
from buyagain.state.location import (
    SQLITE_FILE,
    DatabaseUnavailableError,
    OtherDatabaseError,
    Pointer,
)
from buyagain.state.schema import upgrade
from buyagain.state.store import ROWS_PER_BATCH, State
from buyagain.storage import safeguards
from buyagain.storage.safeguards import WITNESS_FILE, Witness


def open_database(folder: Path, url: str | None, create: bool) -> State:
    with ExitStack() as on_failure:
        state = on_failure.enter_context(_chosen(folder, url, create))
        if _witness(folder).identity not in ("", state.identity):
            raise OtherDatabaseError(
                f"{state.database.name} is not the live database of {folder}, but another shop's. "
                f"Put the right one in its place or, if that is lost, run: buyagain resume {folder}"
            )
        _notice_loss(state, folder)
        erasures.mirror(state)
        on_failure.pop_all()
    return state


def _witness(folder: Path) -> Witness:
    return safeguards.read(folder / WITNESS_FILE, Witness)


def _notice_loss(state: State, folder: Path) -> None:
    """A folder of release 1.1, or a copy of a model alone, names its database in the model only."""
    if (used := location.identity_in_model(folder)) not in ("", state.identity):
        with erasures.witness_of(state) as witness:
            if not witness.identity and used:
                witness.serial = state.counter("lists") + 1


def _chosen(folder: Path, url: str | None, create: bool) -> State:
    pointer = location.read_pointer(folder)
    if url:
        return _open_postgresql(folder, url, pointer, create)
    if pointer is None:
        return _open_sqlite(folder)
    try:
        return _open_postgresql(folder, pointer.url, pointer, create)
    except DatabaseUnavailableError as error:
        raise DatabaseUnavailableError(
            f"{error} {folder} keeps its live state there, but not the password: check that the "
            "server is up, and give the full URL with --database or BUYAGAIN_DATABASE."
        ) from None


def _open_sqlite(folder: Path) -> State:
    if not folder.is_dir():
        raise StorageError(f"There is no model folder {folder}. Make one with `buyagain fit`.")
    path = folder / SQLITE_FILE
    # SQLite does not wait for another process that is switching a new file to its log.
    with _opening_lock(folder), ExitStack() as on_failure:
        if not path.exists():
            path.touch(mode=0o600)  # the log files inherit this mode
        database = on_failure.enter_context(closing(SQLite(path)))
        upgrade(database)
        state = State(database, folder, _witness(folder))
        on_failure.pop_all()
    return state


def _open_postgresql(folder: Path, url: str, pointer: Pointer | None, create: bool) -> State:
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(PostgreSQL(_parse(url))))
        upgrade(database)
        if pointer is None and (folder / SQLITE_FILE).exists():
            _move(folder, database)
        if pointer and pointer.identity != _identity_of(database):
            raise OtherDatabaseError(
                f"{folder} keeps its live state in {pointer.url}, and {database.name} does not "
                "hold that state. Use that database or a restored copy of it. If it is lost, give "
                f"an empty one and run: buyagain resume {folder}"
            )
        state = State(database, folder, _witness(folder))
        current = Pointer(database.name, state.identity)
        if pointer is None:
            # An empty folder that a fit is about to fill must stay empty, or it would be refused.
            if folder.is_dir() and (create or any(folder.iterdir())):
                location.write_pointer(folder, current)
        elif pointer != current:
            with suppress(OSError):  # a replica's folder may be read-only
                location.write_pointer(folder, current)
        on_failure.pop_all()
    return state


def _identity_of(database: Database) -> str | None:
    """An empty database has none, and is left empty so that `resume` can take it."""
    with database.reading() as connection:
        if _is_unused(connection):
            return None
    return State(database).identity


def _parse(text: str) -> sa.URL:
    # The text may hold a password, so no message repeats it.
    mistake = UsageError(
        "The database must be a PostgreSQL URL, such as postgresql://user:password@host/name, "
        "with any @ in the user or password written as %40. Leave it out to use SQLite."
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise mistake from None
    if url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise mistake
    return url


def _opening_lock(folder: Path) -> FileLock:
    return FileLock(folder / "state.lock", mode=0o600)


def _move(folder: Path, target: Database) -> None:
    """Move a folder's SQLite state into PostgreSQL."""
    path = folder / SQLITE_FILE
    with _opening_lock(folder), closing(SQLite(path)) as source:
        if not path.exists():
            return
        upgrade(source)
        with source.alone() as old, target.writing() as new:
            if _is_unused(new):
                _copy(old, new)
                log.info(f"Moved the live state from {path} to {target.name}.")
            elif _holds_facts(old):
                raise StorageError(
                    f"Both {path} and {target.name} are in use. Give an empty database to move "
                    "the file's state into, or delete the file to give that state up."
                )
        # The pointer comes first: a folder with neither would start afresh on SQLite.
        location.write_pointer(folder, Pointer(target.name, State(target).identity))
        path.unlink()


def _copy(old: sa.Connection, new: sa.Connection) -> None:
    for table in tables.metadata.sorted_tables:
        new.execute(table.delete())
        for rows in old.execute(table.select()).mappings().partitions(ROWS_PER_BATCH):
            new.execute(table.insert(), [dict(row) for row in rows])


def _is_unused(connection: sa.Connection) -> bool:
    return connection.execute(tables.settings.select()).first() is None


def _holds_facts(connection: sa.Connection) -> bool:
    kept = set(tables.metadata.sorted_tables) - {tables.settings, tables.counters}
    return any(connection.execute(table.select().limit(1)).first() for table in kept)
