"""Fitting on a cluster: executors write the ledger and add it up, and the driver learns."""

import math
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from buyagain.arrays import FloatArray
from buyagain.days import DateLike, to_day
from buyagain.errors import StorageError, UsageError
from buyagain.ingest import read_catalogue
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.scratch import write_arrow
from buyagain.models.registry import AUTO, shared_settings
from buyagain.progress import log
from buyagain.recommender.builder import check_cutoff, ever_sold
from buyagain.recommender.fitting import fitted_modes, learn
from buyagain.recommender.lookup import ForgottenIds, read_events
from buyagain.settings import FITTED_MODES
from buyagain.spark.answers import SparkRecommender, load
from buyagain.spark.orders import MAX_SHARDS, Delivery, spread
from buyagain.spark.sessions import (
    attempts_folder,
    jobs,
    jobs_on,
    keep_to_task_cores,
    reduced,
    session_for,
)
from buyagain.state import open_state
from buyagain.statistics.training_data import TrainingData
from buyagain.storage import folder
from buyagain.storage.version import ShardFile, checksum_of, shard_name, write_version

Result = TypeVar("Result")

# Each task returns sums for the whole catalogue, so a task takes many shards if there are many.
SHARDS_PER_TASK = 16


def fit(
    orders: Any,
    *,
    out: str | Path,
    products: Any = None,
    model: str = AUTO,
    until: DateLike | None = None,
    modes: Collection[str] = FITTED_MODES,
    due: bool = True,
    database: str | None = None,
    reading: Mapping[str, Any] | None = None,
    session: SparkSession | None = None,
    shards: int | None = None,
    **settings: Any,
) -> SparkRecommender:
    """As `buyagain.fit`, from a Spark DataFrame or from files that every executor can open.

    `out` must be at the same path on the driver and on every executor. `shards` is a power of
    two, by default enough for half a million lines each.
    """
    shared, wanted = shared_settings([model], settings), fitted_modes(modes)
    out, cutoff = Path(out), None if until is None else to_day(until)
    if shards is not None and (not 1 <= shards <= MAX_SHARDS or shards.bit_count() != 1):
        raise UsageError(f"shards is {shards}. Give a power of two from 1 to {MAX_SHARDS}.")
    folder.check_destination(out)
    session = session_for(orders, session)
    with ExitStack() as cleanups:
        cleanups.enter_context(jobs(session))
        if products is not None:
            described = products.toArrow() if isinstance(products, DataFrame) else products
            products = read_catalogue(described, **(reading or {}))
        read = cleanups.enter_context(spread(session, orders, reading or {}))
        log.info(read.report.summary())
        check_cutoff(cutoff, read.spans.first)

        # The folder stays locked from here on, so nobody is forgotten behind the fit's back.
        draft = cleanups.enter_context(folder.new_version(out))
        state = open_state(out, database, create=False)
        if state:
            cleanups.enter_context(state)
        events = read_events(state, cutoff)
        sold = ever_sold(read.sold, events.lines, read.persistent_options.get("sku_map", {}))
        catalogue = Catalogue.of(sold, products, read.products)
        shuffled = read.shuffled(shards or read.shard_count(), events)
        build = read.builder(catalogue, ForgottenIds.of(state), cutoff)
        ledger, files = _write_ledger(session, shuffled, build, out, draft.resolve())

        data = SparkTrainingData(
            ledger, catalogue, ledger.last_day + 1, shared, None, session, files
        )
        contents = learn(data, model, wanted, settings, due=due)
        contents.reading, contents.event_watermark = read.persistent_options, events.watermark
        write_version(contents, draft, files)
    return load(out, database, session=session)


def _write_ledger(
    session: SparkSession,
    shuffled: "RDD[tuple[int, Delivery]]",
    build: Callable[[Iterable[tuple[int, Delivery]]], Ledger],
    model: Path,
    draft: Path,
) -> tuple[Ledger, list[ShardFile]]:
    """Each attempt at a shard writes a file of its own, and the one that Spark accepts is kept."""

    def write(partition: Iterable[tuple[int, Delivery]]) -> Iterator[tuple[ShardFile, int, int]]:
        shard, path = build(partition), attempts / str(uuid.uuid4())
        try:
            with path.open("xb") as file:
                write_arrow(shard.table(0), file)
        except OSError as error:
            raise StorageError(
                f"An executor cannot write to {model}: {error.strerror or error}. The folder needs "
                "room, on a file system that all executors share at the same path, as one user."
            ) from error
        yield ShardFile(model, path, checksum_of(path)), shard.line_count, shard.last_day

    with attempts_folder(draft) as (attempts, closed), jobs_on(session, shuffled):
        written, sizes, last_days = zip(*shuffled.mapPartitions(write).collect(), strict=True)
    files = [
        replace(file, path=(closed / file.path.name).rename(draft / shard_name(index)))
        for index, file in enumerate(written)
    ]
    shutil.rmtree(closed)
    return Ledger(files, sum(sizes), max(last_days)), files


@dataclass
class SparkTrainingData(TrainingData):
    """Each task is a local shop of a few shards."""

    session: SparkSession | None = None
    files: list[ShardFile] = field(default_factory=list)

    def sums(self, day: int) -> FloatArray:
        first_use = day == self.day
        return reduced(self._on_executors(lambda data: data.sums(day), verify=first_use), np.add)

    def sample_parts(self, share: float) -> list[Histories]:
        return self._on_executors(lambda data: data.sample_parts(share)).flatMap(iter).collect()

    def _on_executors(
        self, work: Callable[[TrainingData], Result], verify: bool = False
    ) -> "RDD[Result]":
        assert self.session is not None
        context, count = self.session.sparkContext, len(self.files)
        tasks = min(count, max(context.defaultParallelism, math.ceil(count / SHARDS_PER_TASK)))
        products = Catalogue(self.catalogue.table.select(["product"]))
        empty = TrainingData(Ledger(), products, self.day, self.settings, self.held_out)

        def run(files: Iterable[ShardFile]) -> Iterator[Result]:
            keep_to_task_cores()
            yield work(
                replace(empty, ledger=Ledger([replace(file, verify=verify) for file in files]))
            )

        return context.parallelize(self.files, tasks).mapPartitions(run)
