"""Finding a Spark session, and running jobs on it so that a failure reads like a local one."""

import logging
import os
import re
import signal
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from py4j.protocol import Py4JError
from pyspark import RDD, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from buyagain import errors
from buyagain.errors import StorageError, UsageError

Value = TypeVar("Value")

# How many partial results meet in one place, which bounds what the driver receives at once.
FAN_IN = 4


def session_for(data: Any, session: SparkSession | None) -> SparkSession:
    """Return the session given, or that of a DataFrame, or else the active one."""
    found = session or getattr(data, "sparkSession", None) or SparkSession.getActiveSession()
    if found is None:
        raise UsageError("There is no Spark session. Start one, or give it as session=.")
    if ".connect." in type(found).__module__:
        raise UsageError(
            "This is a Spark Connect session, whose client is not on the cluster. Use a classic "
            "session, such as spark-submit starts."
        )
    return found


@contextmanager
def command_session(master: str | None) -> Iterator[SparkSession]:
    """Yield a session for one command. Without a master it is spark-submit's, or local[*]."""
    if (active := SparkSession.getActiveSession()) is not None:
        yield active
        return
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # Rows pass as Arrow, never as pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    logging.getLogger().addHandler(logging.NullHandler())  # Py4J logs a trace for Ctrl-C
    builder = SparkSession.builder.appName("buyagain")
    if master:
        builder = builder.master(master)
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # else spark-submit has the user's settings
        builder = builder.config("spark.log.level", "OFF")
        builder = builder.config("spark.ui.showConsoleProgress", sys.stderr.isatty())
        if (master or "local").startswith("local"):
            # Spark's own default would open its ports to the network, without a password.
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            builder = builder.config("spark.ui.enabled", "false")
    # Java inherits the mask, so that its shuffle files are the owner's alone.
    mask, on_interrupt = os.umask(0o077), signal.getsignal(signal.SIGINT)
    try:
        session = builder.getOrCreate()
    except (Py4JError, PySparkException) as error:
        raise UsageError(
            f"Spark did not start: {_cause(error)} It needs Java 17 or newer, and a master such "
            "as local[*], yarn or spark://HOST:7077."
        ) from error
    finally:
        os.umask(mask)
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield session
    finally:
        with suppress(Py4JError, OSError):
            session.stop()


@contextmanager
def jobs(session: SparkSession) -> Iterator[None]:
    """End the jobs started inside if the block is left, and raise executors' errors as ours."""
    context, tag = session.sparkContext, f"buyagain-{uuid.uuid4()}"
    context.addJobTag(tag)
    try:
        yield
    except (Py4JError, PySparkException) as error:
        if _interrupted(error):
            raise KeyboardInterrupt from error
        if ours := re.search(r"^buyagain\.errors\.(\w+): (.*)", str(error), re.MULTILINE):
            raise getattr(errors, ours[1])(ours[2]) from error
        raise StorageError(f"A Spark job failed: {_cause(error)}") from error
    finally:
        with suppress(Py4JError, OSError):  # Java may be what failed
            context.cancelJobsWithTag(tag)
            context.removeJobTag(tag)


@contextmanager
def jobs_on(session: SparkSession, lines: "RDD[Any]") -> Iterator[None]:
    """As `jobs`; afterwards, executors delete what they cached and shuffled of these lines."""
    try:
        with jobs(session):
            yield
    finally:
        with suppress(Py4JError, OSError):
            lines.unpersist(blocking=True)
            lines.cleanShuffleDependencies(blocking=True)


@contextmanager
def attempts_folder(parent: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder for tasks to write in, and the name that it has once the block is left.

    A task can outlive its job, and must then find no place to leave a file.
    """
    attempts, closed = parent / "attempts", parent / "closed"
    attempts.mkdir(0o700)
    try:
        yield attempts, closed
    finally:
        attempts.rename(closed)


def _interrupted(error: BaseException | None) -> bool:
    """Ctrl-C breaks the connection to Java, and the error from that can hide it."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _interrupted(error.__context__)
    )


def _cause(error: Exception) -> str:
    """Pick the line that says what went wrong out of a trace through Java and Python."""
    text = str(error)
    python = re.findall(r"^\w+Error: .*", text, re.MULTILINE)
    java = re.findall(r"^: [\w.$]+: (.*)", text, re.MULTILINE)
    return str([*python[-1:], *java, text.partition("\n")[0]][0]).rstrip(".") + "."


def keep_to_task_cores() -> None:
    """Spark runs a task for each core, so a task must not start a thread for each as well."""
    if (task := TaskContext.get()) is not None:
        os.environ["BUYAGAIN_THREADS"] = str(max(int(task.cpus()), 1))


def reduced(parts: "RDD[Value]", join: Callable[[Value, Value], Value]) -> Value:
    """Join large partial results on the executors, a few at a time."""
    depth = 1
    while FAN_IN**depth < parts.getNumPartitions():
        depth += 1
    return parts.treeReduce(join, depth)
