"""Orders spread over a cluster, and their shuffle into shards of whole customers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

from buyagain.ingest.inference import TableProfile
from buyagain.ingest.lines.latest_values import LatestValues
from buyagain.ingest.options import Options
from buyagain.ingest.pipeline import Attributes, SourceSpans
from buyagain.ingest.products.renaming import read_sku_map
from buyagain.ingest.report import Report, SourceReport
from buyagain.ledger import moves
from buyagain.ledger.building import Built, ShardBuilder, ShardRecords
from buyagain.ledger.ids import customer_keys, encoded, shard_count, shard_of
from buyagain.ledger.ledger import Ledger, NewRecords
from buyagain.ledger.people import as_people, latest_people
from buyagain.ledger.records import stacked
from buyagain.ledger.shard import Shard
from buyagain.numeric.arrays import order_by, starts_of
from buyagain.output.frames import as_array, as_frame, decoded
from buyagain.recommender.events import Events
from buyagain.spark.pieces import FRAME, Part, Piece, combine, read_parts
from buyagain.spark.sessions import jobs_on, keep_to_task_cores, reduced
from buyagain.storage.version import ShardFile

# A loaded model holds each shard's file open, and each piece sends to every shard.
MAX_SHARDS = 4096


class Delivery(NamedTuple):
    """Part of a shard. `place` puts the parts in the order read, and is empty for live events."""

    place: tuple[int, ...]
    records: ShardRecords


def by_shard(records: ShardRecords, count: int) -> list[ShardRecords]:
    """Cut records into `count` that share no memory, so that each is small to send."""

    def cut(table: pa.Table) -> list[pa.Table]:
        customers = encoded(table["customer"])
        shards = shard_of(customer_keys(customers.dictionary), count).astype(np.int32)
        shards = shards.take(customers.indices.to_numpy())
        order, plain = order_by(shards), as_frame(table, "arrow")
        starts = starts_of(np.bincount(shards, minlength=count))
        return [plain.take(order[start:end]) for start, end in pairwise(starts)]

    return list(map(ShardRecords, *map(cut, records)))


@dataclass(kw_only=True)
class SparkOrders(NewRecords):
    """Cleaned lines on the executors, and what the driver knows of them."""

    chunks: "RDD[Part]"
    profiles: Mapping[tuple[int, int], TableProfile]
    spans: SourceSpans
    tally: "_Tally"
    report: Report
    # The shards of the model that these are added to.
    old_files: Sequence[ShardFile] = ()

    @property
    def line_count(self) -> int:
        return self.tally.lines

    @property
    def sold(self) -> pa.Array:
        return self.tally.sold

    @property
    def span(self) -> tuple[int, int]:
        return self.spans.first, self.spans.last

    def shares_a_customer(self, ledger: Ledger) -> bool:
        files = self.old_files

        def shares(chunk: tuple[object, pa.Table]) -> bool:
            customers = decoded(pc.unique(as_array(chunk[1]["customer"])))
            return any(pc.any(pc.is_in(file()["customer"], customers)).as_py() for file in files)

        return not self.chunks.filter(shares).isEmpty()

    def shard_count(self) -> int:
        return max(shard_count(self.line_count, MAX_SHARDS), len(self.old_files))

    def shuffled(self, count: int, events: Events) -> "RDD[tuple[int, Delivery]]":
        """Return a partition for each of `count` shards."""
        profiles, spans = self.profiles, self.spans

        def deliveries(chunks: Iterable[Part]) -> Iterator[tuple[int, Delivery]]:
            for number, (place, cleaned) in enumerate(chunks):
                attributes = Attributes()
                if len(lines := attributes.take_in(cleaned, profiles[place], spans)):
                    records = ShardRecords(lines, attributes.people.table())
                    for index, own in enumerate(by_shard(records, count)):
                        if len(own.lines):
                            yield index, Delivery((*place, number), own)

        sent = self.chunks.mapPartitions(deliveries)
        if len(events.lines):
            live = [
                (n, Delivery((), own))
                for n, own in enumerate(by_shard(events.records(0, 1), count))
            ]
            sent = sent.union(sent.context.parallelize(live, 1))
        return sent.partitionBy(count, int)

    def built(
        self,
        shuffled: "RDD[tuple[int, Delivery]]",
        builder: ShardBuilder,
        contacts: pa.Table,
        has_events: bool = False,
    ) -> "RDD[tuple[Shard, Built]]":
        """Return each shard of `shuffled`, merged with the old ledger as the local engine does."""
        old_files, shared = self.old_files, None

        def unmerged(
            index: int, partition: Iterable[tuple[int, Delivery]]
        ) -> Iterator[ShardRecords]:
            keep_to_task_cores()
            parts = sorted((part for _, part in partition), key=lambda part: part.place)
            events, new = (
                _joined([p.records for p in parts if bool(p.place) == is_new])
                for is_new in (False, True)
            )
            yield builder.unmerged(Ledger(old_files).records(index, builder.count), events, new)

        def build(index: int, records: Iterable[ShardRecords]) -> Iterator[tuple[Shard, Built]]:
            return (builder.build(index, own, contacts, shared) for own in records)

        records = shuffled.mapPartitionsWithIndex(unmerged)
        if builder.count > 1 and (old_files or has_events or self.spans.overlaps.possible):
            keys = moves.repeated(records.map(lambda own: moves.order_keys(own.lines)).collect())
            if len(keys):
                shared = stacked(
                    records.map(lambda own: moves.lines_of_orders(own.lines, keys)).collect()
                )
        return records.mapPartitionsWithIndex(build)


def _joined(parts: list[ShardRecords]) -> ShardRecords:
    if not parts:
        return ShardRecords()
    lines, people = (stacked(own) for own in zip(*parts, strict=True))
    return ShardRecords(lines, as_people(latest_people(people)))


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
        yield _checked(chunks, pieces, settings, renamed)


def _checked(
    chunks: "RDD[Part]",
    pieces: Mapping[tuple[int, int], Piece],
    settings: Options,
    renamed: Mapping[str, str],
) -> SparkOrders:
    """Judge what no piece could alone, and gather the products."""
    profiles = {place: piece.profile for place, piece in pieces.items()}
    combine(pieces.values(), settings)
    reports = [profile.report for profile in profiles.values()]
    report = Report(
        [Report(reports).merged()] if reports and reports[0].label == FRAME else reports
    )
    for source in report.sources:
        source.refuse_if_unreadable()
    if not any(piece.lines_by_day for piece in pieces.values()):
        raise report.no_orders()
    spans = SourceSpans({piece.profile: piece.lines_by_day for piece in pieces.values()})

    def tally(chunk: Part) -> _Tally:
        profile, attributes = profiles[chunk[0]], Attributes()  # a task has its own copy of these
        profile.report = SourceReport(
            profile.report.label, profile.report.format, profile.report.columns
        )
        lines = attributes.take_in(chunk[1], profile, spans)
        sold = decoded(pc.unique(as_array(lines["product"]))).drop_null().cast(pa.string())
        return _Tally(profile.report, len(lines), sold, attributes.products)

    total = reduced(chunks.map(tally), _Tally.plus)
    report.sources.append(total.report)
    return SparkOrders(
        products=total.products.table(),
        persistent_options=settings.persistent(renamed),
        joined={old: new for piece in pieces.values() for old, new in piece.joined.items()},
        chunks=chunks,
        profiles=profiles,
        spans=spans,
        tally=total,
        report=report,
    )


class _Tally(NamedTuple):
    """The lines that were kept, and their products."""

    report: SourceReport
    lines: int
    sold: pa.Array
    products: LatestValues

    def plus(self, other: "_Tally") -> "_Tally":
        self.products.extend(other.products)
        sold = pc.unique(pa.concat_arrays([self.sold, other.sold]))
        return _Tally(
            Report([self.report, other.report]).merged(),
            self.lines + other.lines,
            sold,
            self.products,
        )
