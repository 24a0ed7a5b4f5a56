"""Replace a table in PostgreSQL or SQLite with results, in one transaction."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from buyagain.errors import MissingExtraError, StorageError, UsageError
from buyagain.output.database_urls import CONNECT_SECONDS, cause_of, label_of, parse_url

USAGE = (
    "Results go to a file, or to a URL like postgresql://user@host/database?table=due or "
    "sqlite:///shop.db?table=due."
)
ROWS_PER_INSERT = 20_000
WAIT_SECONDS = 60
_TYPES = (
    (pa.types.is_boolean, sa.Boolean),
    (pa.types.is_integer, sa.BigInteger),
    (pa.types.is_floating, sa.Double),
    (pa.types.is_date, sa.Date),
)


class OutputTable:
    def __init__(self, address: str) -> None:
        url = parse_url(address, USAGE)
        self.url, name = url.difference_update_query(["table"]), url.query.get("table")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if not re.fullmatch(r"(\w{1,63}\.)?\w{1,63}", str(name or ""), re.ASCII):
            raise UsageError(
                "Name the table at the end of the URL, in letters, digits and _: ?table=due or "
                "?table=SCHEMA.due."
            )
        if self.is_sqlite and url.database in (None, "", ":memory:"):
            raise UsageError("Name the database's file, as in sqlite:///shop.db?table=due.")
        schema, _, self.name = str(name).lower().rpartition(".")
        self.schema = schema or None
        self.label = f"the table {name} in {label_of(url)}"
        # The mark is a constraint, so it goes with the table. A copy or a renamed table has
        # another's mark, and is the user's own.
        self.mark = f"written_by_buyagain_{zlib.crc32(self.name.encode()):08x}"

    def check(self) -> None:
        if self.is_sqlite and not (file := Path(self.url.database or "")).exists():
            if not file.parent.is_dir():
                raise UsageError(f"The folder {file.parent} does not exist. Create it first.")
            return
        with self._transaction() as connection:
            self._own_columns(connection)

    def replace(self, batches: Iterator[pa.Table | pa.RecordBatch], schema: pa.Schema) -> None:
        """Readers see the old rows until the new are whole. Views, grants and indexes stay."""
        columns = [sa.Column(field.name, _sql_type(field.type)) for field in schema]
        mark = sa.CheckConstraint("1 = 1", name=self.mark)
        table = sa.Table(self.name, sa.MetaData(self.schema), *columns, mark)
        if self.is_sqlite and not (file := Path(self.url.database or "")).exists():
            file.touch(0o600)
        with self._transaction() as connection:
            if self._own_columns(connection) == schema.names:
                connection.execute(table.delete())
            else:
                table.drop(connection, checkfirst=True)
                table.create(connection)
            for batch in batches:
                for start in range(0, len(batch), ROWS_PER_INSERT):
                    self._insert(
                        connection, table, batch.slice(start, ROWS_PER_INSERT).cast(schema)
                    )
            connection.commit()

    def _insert(self, connection: sa.Connection, table: sa.Table, batch: pa.Table) -> None:
        """This goes straight to the driver: SQLAlchemy's own insert takes several times as long."""
        cells = (c.cast(pa.string()) if pa.types.is_date(c.type) else c for c in batch.columns)
        rows = list(zip(*(column.to_pylist() for column in cells), strict=True))
        if self.is_sqlite:
            connection.exec_driver_sql(str(table.insert().compile(connection)), rows)
            return
        name = connection.dialect.identifier_preparer.format_table(table)
        cursor = connection.connection.cursor()
        with cursor.copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _own_columns(self, connection: sa.Connection) -> list[str]:
        """Return the columns of the table that buyagain wrote before. Refuse any other."""
        tables = sa.inspect(connection)
        if self.is_sqlite and tables.has_table("buyagain_version"):
            raise UsageError(
                f"{self.url.database} is a model's live database. Choose another file."
            )
        if not tables.has_table(self.name, self.schema):
            return []
        marks = [one["name"] for one in tables.get_check_constraints(self.name, self.schema)]
        if self.mark not in marks:
            raise UsageError(
                f"buyagain did not write {self.label}, so it is left as it is. Choose another name."
            )
        return [column["name"] for column in tables.get_columns(self.name, self.schema)]

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        """Open a transaction that also covers DDL, once any other writer of the table is done."""
        url, options = self.url, {"isolation_level": None, "timeout": WAIT_SECONDS}
        begin = "BEGIN IMMEDIATE"
        if not self.is_sqlite:
            url = url.set(drivername="postgresql+psycopg")
            options = {"connect_timeout": url.query.get("connect_timeout", CONNECT_SECONDS)}  # type: ignore[dict-item]
            begin = f"SELECT pg_advisory_xact_lock(hashtext('{self.mark}'))"
        try:
            engine = sa.create_engine(url, connect_args=options, poolclass=sa.NullPool)
        except ImportError:
            raise MissingExtraError("Writing to PostgreSQL", "postgres") from None
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
            raise StorageError(
                f"Could not write {self.label}, which is unchanged: {cause_of(error, url)}."
            ) from None


def _sql_type(kind: pa.DataType) -> sa.types.TypeEngine:  # type: ignore[type-arg]
    return next((sql for fits, sql in _TYPES if fits(kind)), sa.Text)()
