"""Fitting on a cluster: executors write the ledger and add it up, and the driver learns."""

import dataclasses
import math
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from buyagain.days import DateLike, to_day
from buyagain.errors import StorageError, UsageError
from buyagain.ledger.building import Built
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.ledger.ledger import Ledger
from buyagain.ledger.scratch import write_arrow
from buyagain.ledger.shard import Shard
from buyagain.models.registry import AUTO
from buyagain.numeric.arrays import FloatArray
from buyagain.progress import log
from buyagain.recommender.lifecycle import named_features
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.recommender.lifecycle.fitting import fitted_modes, learn, note_origin, starting_point
from buyagain.recommender.lifecycle.saving import (
    check_same_shop,
    learn_from_feedback,
    prune_events,
    refusals_in,
    stored_in,
)
from buyagain.settings import FITTED_MODES
from buyagain.spark.answers import SparkRecommender, load
from buyagain.spark.orders import MAX_SHARDS, spread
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
from buyagain.storage.safeguards import keep_refusals
from buyagain.storage.version import ShardFile, checksum_of, shard_files, shard_name, write_version

Result = TypeVar("Result")

# Each task returns sums for the whole catalogue, so a task takes many shards if there are many.
SHARDS_PER_TASK = 16


def fit(
    orders: Any,
    *,
    out: str | Path,
    products: Any = None,
    promotions: Any = None,
    model: str = AUTO,
    until: DateLike | None = None,
    modes: Collection[str] = FITTED_MODES,
    due: bool = True,
    database: str | None = None,
    reading: Mapping[str, Any] | None = None,
    replace: bool = False,
    session: SparkSession | None = None,
    shards: int | None = None,
    **settings: Any,
) -> SparkRecommender:
    """As `buyagain.fit`, from a Spark DataFrame or from files that every executor can open.

    `out` must be at the same path on the driver and on every executor. `shards` is a power of
    two, by default enough for half a million lines each.
    """
    wanted = fitted_modes(modes)
    out, cutoff = Path(out), None if until is None else to_day(until)
    if shards is not None and (not 1 <= shards <= MAX_SHARDS or shards.bit_count() != 1):
        raise UsageError(f"shards is {shards}. Give a power of two from 1 to {MAX_SHARDS}.")
    old, shared, reading, days = starting_point(out, replace, model, settings, reading, promotions)
    session = session_for(orders, session)
    with ExitStack() as cleanups:
        cleanups.enter_context(jobs(session))
        if isinstance(products, DataFrame):
            products = products.toArrow()
        read = cleanups.enter_context(spread(session, orders, reading))
        log.info("%s", read.report)

        # The folder stays locked from here on, so nobody saves or is forgotten behind our back.
        cleanups.enter_context(folder.writing(out))
        if (old := stored_in(out, replace, verify=False)) and len(old.ledger):
            read.old_files = shard_files(out, folder.current_version(out))
            check_same_shop(old.ledger, read)
        state = cleanups.enter_context(open_state(out, database, create=False) or nullcontext())
        builder = LedgerBuilder.of(read, products, state, cutoff, old, reading=reading)
        shared = named_features.checked(builder, shared, products is not None)
        plan = dataclasses.replace(builder.shards, count=shards or read.shard_count())
        shuffled = read.shuffled(plan.count, builder.events)
        with folder.new_version(out) as draft:
            with jobs_on(session, shuffled):
                built = read.built(shuffled, plan, builder.contacts, len(builder.events.lines) > 0)
                files, summaries = _write_shards(built, out, draft.resolve())
            builder.finish(files, summaries)
            local = builder.training_data(shared)
            data = SparkTrainingData(
                local.ledger, local.catalogue, local.day, shared, None, session, files
            )
            contents = learn(data, model, wanted, settings, due=due, promotions=days)
            note_origin(contents, builder, old)
            keep_refusals(out, refusals_in(contents.ledger.contacts, state))
            write_version(contents, draft, files)
        prune_events(out, state)
        fitted = load(out, database, session=session)
        learn_from_feedback(fitted.contents, state, cutoff)
    return fitted


def _write_shards(
    shards: "RDD[tuple[Shard, Built]]", model: Path, draft: Path
) -> tuple[list[ShardFile], Sequence[Built]]:
    """Each attempt at a shard writes a file of its own, and the one that Spark accepts is kept."""

    def write(built: tuple[Shard, Built]) -> tuple[ShardFile, Built]:
        path = attempts / str(uuid.uuid4())
        try:
            with path.open("xb") as file:
                write_arrow(built[0].to_table(), file)
        except OSError as error:
            raise StorageError(
                f"An executor cannot write to {model}: {error.strerror or error}. The folder needs "
                "room, on a file system that all executors share at the same path, as one user."
            ) from error
        return ShardFile(model, path, checksum_of(path)), built[1]

    with attempts_folder(draft) as (attempts, closed):
        written, summaries = zip(*shards.map(write).collect(), strict=True)
    files = [
        dataclasses.replace(file, path=(closed / file.path.name).rename(draft / shard_name(index)))
        for index, file in enumerate(written)
    ]
    shutil.rmtree(closed)
    return files, summaries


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

        last_day = self.ledger.last_day

        def run(files: Iterable[ShardFile]) -> Iterator[Result]:
            keep_to_task_cores()
            own = [dataclasses.replace(file, verify=verify) for file in files]
            yield work(dataclasses.replace(empty, ledger=Ledger(own, last_day=last_day)))

        return context.parallelize(self.files, tasks).mapPartitions(run)
