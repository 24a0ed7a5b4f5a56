"""Connections, transactions and locks: all that differs between SQLite and PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from buyagain.errors import MissingExtraError, StorageError
from buyagain.output.database_urls import without_secrets
from buyagain.state.location import DatabaseUnavailableError

# Long enough to outlast another process rewriting a large SQLite file.
WAIT_SECONDS = 60
CONNECT_SECONDS = 3

# Whatever the server's default, a commit is on its disk before it is acknowledged.
_LOCK = sa.text(
    "SELECT pg_advisory_xact_lock(hashtext(:job)), set_config('synchronous_commit', "
    "replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
)
# A job's lock lasts as long as its idle transaction. Not every server has all these settings.
_NO_TIME_LIMITS = sa.text(
    "SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN ('lock_timeout', "
    "'statement_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')"
)


class Database(ABC):
    """A database with one writer at a time, so that a check and a write cannot be split."""

    name: str

    def __init__(self, url: sa.URL, **options: Any) -> None:
        self.engine = sa.create_engine(url, hide_parameters=True, **options)
        self._failure: type[Exception] = self.engine.dialect.loaded_dbapi.Error
        self._idle: list[Any] = []

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, self._failure) as error:
            raise self._unavailable(error) from None

    @abstractmethod
    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Open a transaction that is on disk when the block ends."""

    @abstractmethod
    def exclusive(self, job: str) -> AbstractContextManager[object]:
        """Wait until no other process is doing the job. A killed process lets go."""

    @abstractmethod
    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """Return an INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what deleted rows leave behind in the model folder."""

    def fetch(self, sql: str, parameters: Mapping[str, object]) -> list[Any]:
        """Run a compiled query on a kept connection, without SQLAlchemy's cost per call."""
        while True:
            try:
                cursor, is_new = self._idle.pop(), False
            except IndexError:
                cursor, is_new = self._new_cursor(), True
            try:
                rows: list[Any] = cursor.execute(sql, parameters).fetchall()
            except self._failure as error:
                cursor.connection.close()
                # A kept connection may merely date from before the server's restart.
                if is_new:
                    raise self._unavailable(error) from None
            else:
                self._idle.append(cursor)
                return rows

    def close(self) -> None:
        while self._idle:
            self._idle.pop().connection.close()
        self.engine.dispose()

    def _new_cursor(self) -> Any:
        dialect = self.engine.dialect
        arguments, options = dialect.create_connect_args(self.engine.url)
        try:
            connection = dialect.connect(*arguments, **options)
        except self._failure as error:
            raise self._unavailable(error) from None
        dialect.set_isolation_level(connection, "AUTOCOMMIT")
        return connection.cursor()

    def _unavailable(self, error: Exception) -> DatabaseUnavailableError:
        # Later lines of a driver's message can quote the row, which is personal data.
        cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
        return DatabaseUnavailableError(f"Cannot use the live database {self.name}: {cause}.")


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path, self.name = path.absolute(), str(path)
        super().__init__(
            sa.URL.create("sqlite", database=str(self.path), query={"timeout": str(WAIT_SECONDS)}),
            paramstyle="named",
            connect_args={"isolation_level": None},
        )
        sa.event.listen(self.engine, "connect", self._configure)
        # SQLite's own waiting polls, which is slow and unfair among a process's threads.
        self._thread_lock = threading.Lock()
        self._file_lock = FileLock(
            self.path.with_name("state-writer.lock"), mode=0o600, thread_local=False
        )

    @contextmanager
    def _only_writer(self) -> Iterator[None]:
        """Keep other processes from writing while this one commits or checkpoints.

        SQLite lets a checkpoint run beside another connection's commit, which before 3.51.3 can
        corrupt the file: "the WAL-reset bug". Automatic checkpoints run within a commit.
        """
        with self._thread_lock:
            try:
                self._file_lock.acquire(WAIT_SECONDS, poll_interval=0.001)
            except OSError as error:  # which a time-out is too
                raise self._unavailable(error) from None
            try:
                yield
            finally:
                self._file_lock.release()

    @staticmethod
    def _configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._only_writer(), self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def alone(self) -> Iterator[sa.Connection]:
        """Connect only if no other process has the file open, with the log emptied into it."""
        with self.reading() as connection:
            try:
                connection.exec_driver_sql("PRAGMA busy_timeout=0")
                connection.exec_driver_sql("PRAGMA journal_mode=DELETE")
            except sa.exc.OperationalError:
                raise StorageError(
                    f"{self.name} is in use. Stop `buyagain serve` and try again."
                ) from None
            yield connection

    def exclusive(self, job: str) -> AbstractContextManager[object]:
        return FileLock(self.path.with_name(f"{job}.lock"), mode=0o600)

    def insert(self, table: sa.Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def scrub(self) -> None:
        # Zeroing deleted rows misses the stale copies that page splits leave, so rewrite all.
        with self._only_writer(), self.reading() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise DatabaseUnavailableError(
                    f"Another program is reading {self.name}, so deleted rows remain in its log. "
                    "Run this again once that program has finished."
                )


class PostgreSQL(Database):
    def __init__(self, url: sa.URL) -> None:
        self.name = without_secrets(url._replace(drivername="postgresql"))
        patience = {
            "connect_timeout": str(CONNECT_SECONDS),
            "keepalives_idle": str(CONNECT_SECONDS),
            "tcp_user_timeout": str(CONNECT_SECONDS * 1000),
        }
        try:
            super().__init__(
                url.set(drivername="postgresql+psycopg", query={**patience, **url.query}),
                pool_pre_ping=True,
                # A writer must see what was committed while it waited for its turn.
                isolation_level="READ COMMITTED",
            )
        except ImportError:
            raise MissingExtraError("PostgreSQL", "postgres") from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self.reading() as connection:
            self._lock(connection, "write")
            yield connection
            connection.commit()

    @contextmanager
    def exclusive(self, job: str) -> Iterator[None]:
        with self.reading() as connection:
            connection.execute(_NO_TIME_LIMITS)
            self._lock(connection, job)
            yield

    def insert(self, table: sa.Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def scrub(self) -> None:
        """Nothing of this database is in the model folder."""

    @staticmethod
    def _lock(connection: sa.Connection, job: str) -> None:
        connection.execute(_LOCK, {"job": f"buyagain {job}"})
