"""The result of a SQL query against PostgreSQL or SQLite, streamed and read-only."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from buyagain.errors import DataError, MissingExtraError, UsageError
from buyagain.ingest.sources.table import RawTable, numbered_chunks
from buyagain.output.database_urls import CONNECT_SECONDS, cause_of, label_of, parse_url
from buyagain.output.frames import array_of

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

ROWS = 100_000
USAGE = (
    "Orders can be read from shopify://NAME, woocommerce://HOST, or a URL like "
    "postgresql://user:password@host/database or sqlite:///shop.db. Download other files first."
)


@contextmanager
def open_query(address: str, query: str | None) -> Iterator[RawTable]:
    """Run a query. No message ever holds the password."""
    url = parse_url(address, USAGE)
    label = label_of(url)
    if not query:
        raise UsageError(f"Say which rows of {label} are orders: --query 'SELECT * FROM sales'.")
    with ExitStack() as cleanup:
        with _as_data_errors(url, label):
            engine = _engine(url)
            cleanup.callback(engine.dispose)
            connection = cleanup.enter_context(engine.connect())
            connection.execution_options(stream_results=True, no_parameters=True)
            result = cleanup.enter_context(connection.exec_driver_sql(query))
            names = list(result.keys())

        def batches(columns: list[int]) -> Iterator[pa.Table]:
            with _as_data_errors(url, label):
                for rows in result.partitions(ROWS):
                    cells = [_column([row[at] for row in rows]) for at in columns]
                    yield pa.table(cells, names=list(map(str, columns)))

        yield RawTable(label, names, lambda columns: numbered_chunks(batches(columns)))


@contextmanager
def _as_data_errors(url: "URL", label: str) -> Iterator[None]:
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except SQLAlchemyError as error:
        reason = cause_of(error, url)
        raise DataError(
            f"Could not read {label}: {reason}. Check the URL, and that --query is one SELECT."
        ) from None


def _column(values: list[object]) -> pa.Array:
    sample = next((value for value in values if value is not None), None)
    # Arrow would hold every stamp at the first one's offset, which is wrong after a clock change.
    if getattr(sample, "tzinfo", None):
        return pa.array([value and str(value) for value in values], pa.string())
    return array_of(values)


def _engine(url: "URL") -> "Engine":
    import sqlite3

    from sqlalchemy import create_engine

    if url.get_backend_name() == "sqlite":
        file = f"{Path(url.database or '').resolve().as_uri()}?mode=ro"
        return create_engine("sqlite://", creator=lambda: sqlite3.connect(file, uri=True))
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": url.query.get("connect_timeout", CONNECT_SECONDS)},
            execution_options={"postgresql_readonly": True},
        )
    except ImportError:
        raise MissingExtraError("Reading from PostgreSQL", "postgres") from None
