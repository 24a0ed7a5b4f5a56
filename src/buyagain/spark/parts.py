"""Answers written by the executors: a folder with a Parquet file for each shard."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from buyagain.errors import StorageError, UsageError
from buyagain.output import files
from buyagain.spark.answers import RemoteBatches
from buyagain.spark.sessions import attempts_folder, jobs

# Tells our folders from any other, which is never replaced. Readers of Parquet pass over it.
MARK = "_buyagain"
PART = "part-{:05}.parquet"


def check_destination(out: str | Path | None, sources: Iterable[str] = ()) -> None:
    path = files.file_of(out)
    if path is None or not path.is_dir() or path.suffix.lower() != ".parquet":
        files.check_destination(out, sources)
    elif (names := {entry.name for entry in path.iterdir()}) and (
        MARK not in names or not all(re.fullmatch(r"part-\d+\.parquet", n) for n in names - {MARK})
    ):
        raise UsageError(f"{path} holds files that buyagain did not write. Choose another name.")


def write_answers(
    batches: Iterator[pa.RecordBatch], schema: pa.Schema, out: str | Path | None
) -> int:
    """As `files.write_table`. Anything but Parquet streams through the driver into one file."""
    path = files.file_of(out)
    if not isinstance(batches, RemoteBatches) or path is None or path.suffix.lower() != ".parquet":
        return files.write_table(batches, schema, out)
    check_destination(path)
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".buyagain-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir(0o700)

        def write(index: int, own: Iterable[pa.RecordBatch]) -> Iterator[int]:
            if not attempts.is_dir():
                raise StorageError(
                    f"An executor cannot see {target.parent}. Write to a file system that all "
                    "executors share at the same path, as one user."
                )
            # A file appears whole or not at all, so a task may run twice.
            yield files.write_table(own, schema, attempts / PART.format(index))

        with attempts_folder(Path(scratch)) as (attempts, closed), jobs(batches.session):
            rows = batches.rdd.mapPartitionsWithIndex(write).collect()
        for name in map(PART.format, range(len(rows))):
            (closed / name).rename(new / name)
        (new / MARK).touch(0o600)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
    return sum(rows)
