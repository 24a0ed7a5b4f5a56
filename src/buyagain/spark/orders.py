"""Orders spread over a cluster, and their shuffle into shards of whole customers."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

from buyagain.errors import DataError, UsageError
from buyagain.frames import as_array, decoded
from buyagain.ingest.inference import TableProfile
from buyagain.ingest.latest_values import LatestValues
from buyagain.ingest.options import Options
from buyagain.ingest.pipeline import SourceSpans, count_kept, sales_among
from buyagain.ingest.renaming import read_sku_map
from buyagain.ingest.report import Report, SourceReport
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.ids import shard_count
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.netting import latest_values, merge_people
from buyagain.ledger.records import PEOPLE, PRODUCTS, stacked
from buyagain.ledger.spool import LineSpool
from buyagain.recommender.lookup import Events, ForgottenIds
from buyagain.spark.live import by_shard, events_by_shard
from buyagain.spark.pieces import FRAME, Part, Piece, read_parts
from buyagain.spark.sessions import jobs_on, keep_to_task_cores, reduced

# A loaded model holds each shard's file open, and each piece sends to every shard.
MAX_SHARDS = 4096


class Delivery(NamedTuple):
    """Part of a shard. `place` puts the parts in the order read, and is empty for live events."""

    place: tuple[int, ...]
    lines: pa.Table
    people: pa.Table


@dataclass
class SparkOrders:
    """Cleaned lines on the executors, and what the driver knows of them."""

    chunks: "RDD[Part]"
    profiles: Mapping[tuple[int, int], TableProfile]
    spans: SourceSpans
    sold: pa.Array
    products: pa.Table
    report: Report
    persistent_options: dict[str, Any]

    def shard_count(self) -> int:
        return shard_count(self.report.kept + self.report.returns, MAX_SHARDS)

    def shuffled(self, count: int, events: Events) -> "RDD[tuple[int, Delivery]]":
        """Return a partition for each of `count` shards."""
        profiles, spans = self.profiles, self.spans

        def deliveries(chunks: Iterable[Part]) -> Iterator[tuple[int, Delivery]]:
            for number, (place, lines) in enumerate(chunks):
                if len(lines := spans.without_outliers(lines, profiles[place])):
                    people = LatestValues(PEOPLE)
                    people.add(lines)
                    tables = spans.for_ledger(lines, profiles[place]), people.table()
                    parts = zip(*(by_shard(table, count) for table in tables), strict=True)
                    for index, (own, known) in enumerate(parts):
                        if len(own):
                            yield index, Delivery((*place, number), own, known)

        sent = self.chunks.mapPartitions(deliveries)
        if len(events.lines):
            live = [(n, Delivery((), *own)) for n, own in enumerate(events_by_shard(events, count))]
            sent = sent.union(sent.context.parallelize(live, 1))
        return sent.partitionBy(count, int)

    def builder(
        self, catalogue: Catalogue, forgotten: ForgottenIds, until: int | None = None
    ) -> Callable[[Iterable[tuple[int, Delivery]]], Ledger]:
        """Return what makes a partition of `shuffled` into a ledger of that one shard."""
        overlaps, products = self.spans.overlaps, Catalogue(catalogue.table.select(["product"]))

        def build(partition: Iterable[tuple[int, Delivery]]) -> Ledger:
            keep_to_task_cores()
            parts = sorted((part for _, part in partition), key=lambda part: part.place)
            exported, events = LineSpool(), LineSpool()
            for spool, live in ((exported, False), (events, True)):
                if own := [part.lines for part in parts if (not part.place) == live]:
                    spool.add(stacked(own))
            nobody = PEOPLE.empty_table()
            people = merge_people(nobody, stacked([nobody, *(part.people for part in parts)]))
            gone = forgotten.among(exported.ids("customer"))
            return Ledger().extended(
                overlaps.resolved(exported), people, products,
                events=events, until=until, without=gone, shards=1,
            )  # fmt: skip

        return build


@contextmanager
def spread(
    session: SparkSession, sources: Any, options: Mapping[str, Any]
) -> Iterator[SparkOrders]:
    """Read and check all the orders. Executors keep them on disk until the block ends."""
    settings = Options.of(options)
    renamed = read_sku_map(settings.sku_map)
    parts = read_parts(session, sources, replace(settings, sku_map=None), renamed)
    with jobs_on(session, parts.persist(StorageLevel.DISK_ONLY)):
        pieces: dict[Any, Any] = parts.filter(lambda p: isinstance(p[1], Piece)).collectAsMap()
        chunks = parts.filter(lambda part: isinstance(part[1], pa.Table))
        yield _checked(chunks, pieces, settings.persistent(renamed))


def _checked(
    chunks: "RDD[Part]", pieces: Mapping[tuple[int, int], Piece], persistent: dict[str, Any]
) -> SparkOrders:
    """Judge what no piece could alone, and gather the products."""
    profiles = {place: piece.profile for place, piece in pieces.items()}
    for piece in pieces.values():
        if piece.dependency and len(pieces) > 1:
            raise UsageError(
                f"Spark cannot read {piece.profile.report.label} apart from the other orders: "
                f"{piece.dependency}, or use the local engine."
            )
    reports = [profile.report for profile in profiles.values()]
    report = Report([_added(reports)] if reports and reports[0].label == FRAME else reports)
    for source in report.sources:
        source.refuse_if_unreadable()
    if not any(piece.lines_by_day for piece in pieces.values()):
        reasons = f": {report.reasons()}" if report.dropped else ""
        raise DataError(f"No orders were found{reasons}. Check the export.")
    spans = SourceSpans({piece.profile: piece.lines_by_day for piece in pieces.values()})

    def tally(chunk: Part) -> _Tally:
        profile = copy.copy(profiles[chunk[0]])
        profile.report = SourceReport(profile.report.label, profile.report.format, {})
        lines = spans.without_outliers(chunk[1], profile)
        count_kept(lines, profile)
        sold = decoded(pc.unique(as_array(lines["product"]))).drop_null().cast(pa.string())
        sales = sales_among(lines)
        described = sales.select([name for name in PRODUCTS.names if name in sales.column_names])
        if described.num_columns == 1:
            return _Tally(profile.report, sold, [])
        return _Tally(
            profile.report, sold, [latest_values(described.append_column("as_of", sales["date"]))]
        )

    whole_tally = reduced(chunks.map(tally), _Tally.plus)
    report.sources.append(whole_tally.report)
    products = stacked([PRODUCTS.empty_table(), *whole_tally.described]).select(PRODUCTS.names)
    return SparkOrders(chunks, profiles, spans, whole_tally.sold, products, report, persistent)


class _Tally(NamedTuple):
    """The lines that were kept, their products, and at most one table of facts about those."""

    report: SourceReport
    sold: pa.Array
    described: list[pa.Table]

    def plus(self, other: "_Tally") -> "_Tally":
        described = self.described + other.described
        return _Tally(
            _added([self.report, other.report]),
            pc.unique(pa.concat_arrays([self.sold, other.sold])),
            [latest_values(stacked(described))] if len(described) > 1 else described,
        )


def _added(reports: list[SourceReport]) -> SourceReport:
    together = Report(reports)
    total = replace(reports[0], lines=together.lines, kept=together.kept, returns=together.returns)
    total.dropped = sum((report.dropped for report in reports[1:]), reports[0].dropped)
    total.examples = {reason: together.examples(reason) for reason in total.dropped}
    return total
