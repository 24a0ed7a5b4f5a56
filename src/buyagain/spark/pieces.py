"""Reading orders on executors, a file or a partition of a DataFrame at a time."""

import copy
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark import RDD, TaskContext, cloudpickle
from pyspark.sql import DataFrame, SparkSession, functions

from buyagain.errors import DataError, UsageError
from buyagain.ingest.formats import ColumnMapping, known_names, recognise
from buyagain.ingest.inference import SharedLookups, TableProfile
from buyagain.ingest.lines.cleaning import clean
from buyagain.ingest.lines.ids import is_guest
from buyagain.ingest.options import Options
from buyagain.ingest.parsing.cells import Cells, as_cells, is_missing, matches, name_keys
from buyagain.ingest.pipeline import lines_per_day
from buyagain.ingest.sources import data_files_in, flatten_sources, matching_paths, open_tables
from buyagain.ingest.sources.table import CHUNK_ROWS, Chunk, RawTable, numbered_chunks
from buyagain.ledger.scratch import Scratch
from buyagain.output.database_urls import is_url
from buyagain.spark.sessions import keep_to_task_cores

FRAME = "the DataFrame"
# Parquet at these addresses is read by Spark itself.
STORES = r"(file|hdfs|s3a?|gs|abfss?|wasbs?)://"
_NAME_THE_CUSTOMER = "Name the one column to go by with customer_column"


@dataclass
class Piece:
    """What one table, or one partition, showed about itself."""

    profile: TableProfile
    lines_by_day: Counter[int] = field(default_factory=Counter)
    # Why it might read differently together with other pieces, with the way out.
    dependency: str | None = None
    names: list[str] = field(default_factory=list)  # those that serve as product ids
    joined: dict[str, str] = field(default_factory=dict)


# A piece's place (its task, and its number in the task), with some of its lines or its summary.
Part: TypeAlias = tuple[tuple[int, int], pa.Table | Piece]


def read_parts(
    session: SparkSession, sources: Any, options: Options, renamed: Mapping[str, str]
) -> "RDD[Part]":
    given = flatten_sources([sources])
    if options.known_customers:
        known = session.sparkContext.broadcast(options.known_customers())
        options = replace(options, known_customers=lambda: known.value)
    if len(given) == 1 and isinstance(given[0], DataFrame):
        return _read_frame(given[0], options, renamed)
    if given and all(isinstance(one, str) and re.match(STORES, one) for one in given):
        return _read_frame(session.read.parquet(*given), options, renamed)
    files = _files(given)

    def read(task: int, paths: Iterable[str]) -> Iterator[Part]:
        tables = open_tables(paths, known_names(options), options)
        for number, table in enumerate(tables):
            yield from _parts((task, number), table, options, renamed)

    return session.sparkContext.parallelize(files, len(files)).mapPartitionsWithIndex(read)


def combine(pieces: Collection[Piece], options: Options) -> None:
    """Refuse pieces that would read differently together, and note what a single one learned."""
    for piece in pieces:
        if len(pieces) == 1:
            vars(options.learned).update(vars(piece.profile.options.learned))
        elif dependency := piece.dependency:
            _refuse(piece.profile.report.label, dependency)
    if len(pieces) < 2:
        return
    names = pa.array({name for piece in pieces for name in piece.names}, pa.string())
    if len(name_keys(names).unique()) < len(names):
        _refuse("these files or partitions", "product names differ only in case. Give them ids")
    layouts = {
        piece.profile.report.columns.keys() & {"customer", "email"} == {"email"} for piece in pieces
    }
    if len(layouts) > 1:
        _refuse("these files", f"only some of them have customer ids. {_NAME_THE_CUSTOMER}")


def _refuse(label: str, dependency: str) -> None:
    raise UsageError(
        f"Spark cannot read {label} apart from the other orders: {dependency}, or use the local "
        "engine."
    )


def _files(sources: list[Any]) -> list[str]:
    files = []
    for source in sources:
        if not isinstance(source, str | os.PathLike) or source == "-" or is_url(str(source)):
            raise UsageError(
                "The Spark engine reads files that every executor can open, or one Spark "
                "DataFrame. Export these orders to Parquet, or use the local engine."
            )
        for path in matching_paths(os.fspath(source)):
            files += data_files_in(path) if path.is_dir() else [path]
    if not files:
        raise DataError("Found no CSV, Parquet, JSON Lines or workbook files to read.")
    return [str(file.absolute()) for file in files]


def _read_frame(frame: DataFrame, options: Options, renamed: Mapping[str, str]) -> "RDD[Part]":
    names = frame.columns
    mapping = _column_mapping(RawTable(FRAME, names, lambda _: iter(())), options)
    if not mapping.format.verbatim:
        raise UsageError(
            f"{FRAME} holds {mapping.format.title}, whose rows depend on their order. Give the "
            "exported file itself, or select the columns customer, product and date."
        )
    # Columns go by place, since a name may hold a dot or stand twice.
    used = sorted(set(mapping.positions.values()))
    frame = frame.toDF(*(f"c{place}" for place in range(len(names))))
    frame = _in_whole_orders(frame.select(*(f"c{place}" for place in used)), mapping)

    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        def chunks(positions: list[int]) -> Iterator[Chunk]:
            return numbered_chunks(
                table.select([f"c{at}" for at in positions]) for table in _joined(batches)
            )

        task = TaskContext.get()
        assert task is not None
        table = RawTable(FRAME, names, chunks, piece_of=FRAME)
        for part in _parts((task.partitionId(), 0), table, options, renamed):
            yield pa.record_batch({"part": [cloudpickle.dumps(part)]})

    return frame.mapInArrow(read, "part binary").rdd.map(lambda row: cloudpickle.loads(row[0]))


def _in_whole_orders(frame: DataFrame, mapping: ColumnMapping) -> DataFrame:
    """Bring each order's rows together, if one of them may need another's cells."""
    columns = {role: frame[f"c{place}"].cast("string") for role, place in mapping.positions.items()}
    gaps = [
        functions.trim(functions.coalesce(columns[role], functions.lit(""))) == ""
        for role in mapping.format.order_fields
        if role in columns
    ]
    if "order" not in columns:
        return frame
    if not mapping.format.adjust and frame.filter(reduce(lambda a, b: a | b, gaps)).isEmpty():
        return frame
    # Rows without an order would all land in one partition.
    key = functions.coalesce(columns["order"], *columns.values())
    return frame.repartition(key).sortWithinPartitions(key)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join Spark's small batches into chunks of the size that cleaning is quick on."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + len(batch)) >= CHUNK_ROWS:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)


def _column_mapping(table: RawTable, options: Options) -> ColumnMapping:
    mapping = recognise(table.names, options)
    if mapping.missing or mapping.not_found:
        raise DataError(f"{mapping.error(table)} The Spark engine joins no tables.")
    return mapping


def _parts(
    place: tuple[int, int], table: RawTable, options: Options, renamed: Mapping[str, str]
) -> Iterator[Part]:
    """Yield a table's cleaned lines chunk by chunk, and then its summary."""
    keep_to_task_cores()
    options = replace(options, learned=copy.deepcopy(options.learned))  # a task may read several
    shared, scratch = SharedLookups(options), Scratch()
    profile = TableProfile(table, _column_mapping(table, options), options, shared)
    # How a table is written is known only after its last row.
    chunks = [scratch.keep(pa.table(cells)) for cells in profile.chunks(table)]
    shared.decide([profile.report], whole=table.piece_of is None)
    piece = Piece(profile, names=shared.names.spellings.to_pylist(), joined=shared.customers.joined)
    for kept in chunks:
        cells = as_cells(kept())
        piece.dependency = piece.dependency or _cross_piece_dependency(cells, profile)
        if len(lines := clean(cells, profile, renamed)):
            piece.lines_by_day.update(lines_per_day(lines))
            yield place, lines
    # The summary goes to the driver, which needs no piece's customers.
    profile.options = replace(options, known_customers=None, known_products=None)
    profile.shared = SharedLookups(profile.options)
    yield place, piece


def _cross_piece_dependency(cells: Cells, profile: TableProfile) -> str | None:
    """Name anything in a chunk that the local engine would settle by looking at other pieces."""
    if not profile.format.verbatim:
        return f"files of {profile.format.title} complete each other. Join them into one"
    if "product" in cells and (is_missing(cells, "product") & ~is_missing(cells, "name")).any():
        return "some lines name a product without its id. Fill in the ids"
    if profile.basket_layout:
        return "its cells hold whole baskets. Give each item a row"
    people = cells.keys() & {*profile.format.identity, "buyer_name"}
    by_contact = (
        "customer" not in people or is_guest(cells, profile).any() or cells["customer"].null_count
    )
    may_join = len(profile.format.identity) > 1 and people - {"customer"} and people != {"email"}
    if (may_join and by_contact) or profile.shared.customers.joined:
        return f"its buyers may have to be joined by address or phone. {_NAME_THE_CUSTOMER}"
    if profile.piece_of != FRAME:
        return None
    if profile.has_continuation_rows:
        return "some lines have no date or order id of their own. Fill them in"
    if profile.dates.ambiguous:
        return "its dates are text like 01/02/2025. Cast them to dates, or set day_first"
    if profile.numbers.either:
        return "its numbers are text like 1,234. Cast them to numbers, or set decimal_comma"
    if any(matches(cells, role, r"\d+[.,]00?").any() for role in profile.numeric_ids):
        return "its ids are text like 17850.0. Cast them to whole numbers"
    return None
