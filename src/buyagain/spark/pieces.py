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
ONE_RULE = (
    "Spark reads {label} apart from the other orders, so each line must stand alone, and there "
    "some lack {lacking}. Mend that, give the orders as one file, or use the local engine."
)


@dataclass
class Piece:
    """What one table, or one partition, showed about itself."""

    profile: TableProfile
    lines_by_day: Counter[int] = field(default_factory=Counter)
    lacking: str | None = None  # what some of its lines would need to stand alone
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
    """Note what a single piece learned. Of several, refuse any whose lines do not stand alone."""
    if len(pieces) == 1:
        vars(options.learned).update(vars(next(iter(pieces)).profile.options.learned))
        return
    names = pa.array({name for piece in pieces for name in piece.names}, pa.string())
    by_id = {"customer" in piece.profile.report.columns for piece in pieces}
    is_alike = len(by_id) < 2 and len(name_keys(names).unique()) == len(names)
    for piece in pieces:
        if lacking := piece.lacking or (not is_alike and "ids written alike in every piece"):
            raise UsageError(ONE_RULE.format(label=piece.profile.report.label, lacking=lacking))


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
        piece.lacking = piece.lacking or _lacking(cells, profile)
        if len(lines := clean(cells, profile, renamed)):
            piece.lines_by_day.update(lines_per_day(lines))
            yield place, lines
    # The summary goes to the driver, which needs no piece's customers.
    profile.options = replace(options, known_customers=None, known_products=None)
    profile.shared = SharedLookups(profile.options)
    yield place, piece


def _lacking(cells: Cells, profile: TableProfile) -> str | None:
    """A line stands alone if it is a plain one with its own ids, date and numbers."""
    people = cells.keys() & {*profile.format.identity, "buyer_name"}
    has_one_id = len(profile.format.identity) == 1 or people in ({"customer"}, {"email"})
    is_unsure = profile.has_continuation_rows or profile.dates.ambiguous or profile.numbers.either
    lacks = {
        "the layout of plain orders": not profile.format.verbatim,
        "the id of one product": profile.basket_layout
        or (
            "product" in cells and (is_missing(cells, "product") > is_missing(cells, "name")).any()
        ),
        "a customer id (or name one column as customer_column)": profile.shared.customers.joined
        or not (has_one_id or _all_have_ids(cells, profile)),
        # A file's formats are inferred from that file alone, as they are locally.
        "typed dates, numbers and ids (text like 01/02/2025, 1,234 or 17850.0 needs other rows)": (
            profile.piece_of == FRAME
            and (
                is_unsure
                or any(matches(cells, r, r"\d+[.,]00?").any() for r in profile.numeric_ids)
            )
        ),
    }
    return next((what for what, is_lacking in lacks.items() if is_lacking), None)


def _all_have_ids(cells: Cells, profile: TableProfile) -> bool:
    return not (is_missing(cells, "customer").any() or is_guest(cells, profile).any())
