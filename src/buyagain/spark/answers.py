"""A model that answers for everyone on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
from pyspark import RDD, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from buyagain.days import DateLike
from buyagain.errors import UsageError
from buyagain.ledger.building import ShardRecords
from buyagain.ledger.histories import Histories
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.shard import Shard
from buyagain.output.frames import FrameKind
from buyagain.recommender.answering.batches import (
    CustomerBatches,
    Customers,
    Cutoff,
    buyers_in,
)
from buyagain.recommender.answering.lookup import with_events
from buyagain.recommender.core import Recommender
from buyagain.recommender.events import Events
from buyagain.recommender.lifecycle.builder import reading_options
from buyagain.spark.orders import by_shard, spread
from buyagain.spark.sessions import jobs, keep_to_task_cores, session_for
from buyagain.storage.version import ShardFile, read_version, shard_files

Result = TypeVar("Result")


class Unread(NamedTuple):
    """Files of orders that are left for the executors to read."""

    sources: Any
    options: Mapping[str, Any]


class RemoteBatches(Iterator[Result]):
    """Answers that executors will work out, a partition for each shard.

    Iterating brings them to the driver, one shard at a time.
    """

    def __init__(self, session: SparkSession, rdd: "RDD[Result]") -> None:
        self.session, self.rdd = session, rdd
        self._fetched = self._fetch()

    def __next__(self) -> Result:
        return next(self._fetched)

    def _fetch(self) -> Iterator[Result]:
        for index in range(self.rdd.getNumPartitions()):
            with jobs(self.session):
                batches = self.session.sparkContext.runJob(self.rdd, lambda own: own, [index])
            yield from batches

    def frame(self, schema: pa.Schema) -> DataFrame:
        def unpacked(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (cloudpickle.loads(cell.as_py()) for some in rows for cell in some["batch"])

        packed = self.rdd.map(lambda batch: (cloudpickle.dumps(batch),))
        rows = self.session.createDataFrame(packed, "batch binary")
        return rows.mapInArrow(unpacked, from_arrow_schema(schema))


class SparkCustomerBatches(CustomerBatches):
    """Everyone in some shards that only executors will see."""

    def __init__(self, session: SparkSession, shards: "RDD[Shard]", cutoff: Cutoff) -> None:
        super().__init__(cutoff.day, (), shards.getNumPartitions())
        self._session, self._shards, self._cutoff = session, shards, cutoff

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomerBatches, (self.day, (), 0)

    def map(
        self, work: Callable[[pa.StringArray, Histories], Result], label: str, light: bool = False
    ) -> Iterator[Result]:
        cutoff = self._cutoff

        def answer(shard: Shard) -> Iterator[Result]:
            keep_to_task_cores()
            return CustomerBatches(cutoff.day, [buyers_in(shard, cutoff)], 1).map(
                work, label, light
            )

        return RemoteBatches(self._session, self._shards.flatMap(answer))


class SparkRecommender(Recommender):
    """A Recommender whose `recommend`, `due` and `outlook` return Spark DataFrames.

    A frame answers from the live events and rules of the moment at which it was asked for.
    """

    def __init__(self, path: Path, database: str | None, session: SparkSession) -> None:
        contents, version = read_version(path)
        super().__init__(contents, path=path, version=version, database=database)
        self.session = session
        self._stored, self._files = contents.ledger, shard_files(path, version)

    def __reduce__(self) -> tuple[Any, ...]:
        """Executors get the fitted parts and the sums, without customers or the database."""
        return Recommender, (replace(self.contents, ledger=Ledger()),)

    def customer_batches(
        self, customers: Customers, history: Any, at: DateLike | None
    ) -> CustomerBatches:
        on_cluster = isinstance(history, DataFrame | Unread)
        if customers is not None and on_cluster:
            raise UsageError(
                "Give customers or a Spark DataFrame as the history. Filter the frame."
            )
        if customers is not None or not (history is None or on_cluster):
            return super().customer_batches(customers, history, at)  # the driver has them already
        shards, day = self._given(history, at) if on_cluster else self._everyone(at)
        cutoff = Cutoff(day, self.statistics.settings, undo_returns=on_cluster and bool(at))
        return SparkCustomerBatches(self.session, shards, cutoff)

    def gathered(
        self,
        batches: Iterator[pa.RecordBatch],
        schema: pa.Schema,
        frame: FrameKind | None,
        history: Any,
    ) -> Any:
        if frame is not None:
            return super().gathered(batches, schema, frame, history)
        if isinstance(batches, RemoteBatches):
            return batches.frame(schema)
        return self.session.createDataFrame(pa.Table.from_batches(batches, schema))

    def each_shard(
        self, work: Callable[[Shard, int], Iterator[Result]], at: DateLike | None, label: str
    ) -> Iterator[Result]:
        shards, day = self._everyone(at)

        def answer(shard: Shard) -> Iterator[Result]:
            keep_to_task_cores()
            return work(shard, day)

        return RemoteBatches(self.session, shards.flatMap(answer))

    def _everyone(self, at: DateLike | None) -> tuple["RDD[Shard]", int]:
        if self.ledger is not self._stored:
            raise UsageError(
                "The model has changed since it was loaded, and executors read its folder. "
                "Save it, and open it again with buyagain.spark.load."
            )
        day, count = self.answer_day(at, self.ledger.last_day), len(self._files)
        builder, events = self.lookup.shard_builder(), self.lookup.events().records(0, 1)

        def read(task: tuple[int, ShardFile, ShardRecords]) -> Shard:
            index, file, own = task
            return with_events(builder, index, Shard.from_table(file()), own)

        tasks = list(zip(range(count), self._files, by_shard(events, count), strict=True))
        return self.session.sparkContext.parallelize(tasks, count).map(read), day

    def _given(self, history: DataFrame | Unread, at: DateLike | None) -> tuple["RDD[Shard]", int]:
        sources, options = history if isinstance(history, Unread) else (history, {})
        options = reading_options(self.contents, {**options, "known_customers": None})
        with jobs(self.session), spread(self.session, sources, options) as orders:
            self.note_unknown(orders.sold)
            builder = replace(self.lookup.shard_builder(), count=orders.shard_count())
            built = orders.built(orders.shuffled(builder.count, Events()), builder, orders.contacts)
            # Only a shard knows its newest purchase: the newest line may be a cancelled one.
            newest = (
                None if at else Ledger.of([], built.values().collect(), orders.contacts).last_day
            )
        return built.keys(), self.answer_day(at, newest)


def load(
    path: str | Path, database: str | None = None, *, session: SparkSession | None = None
) -> SparkRecommender:
    """Open a model folder that every executor can read at the same path, fitted by any engine."""
    return SparkRecommender(Path(path), database, session_for(None, session))
