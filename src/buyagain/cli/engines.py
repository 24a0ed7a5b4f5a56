"""The choice between this machine and a Spark cluster, for the commands that offer it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from buyagain.errors import UsageError

if TYPE_CHECKING:
    from buyagain import Recommender

Engine = Annotated[str, typer.Option(metavar="NAME", help="local or spark.")]
Master = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Spark's master.", show_default="spark-submit's, or local[*]"),
]


def on_spark(engine: str, master: str | None) -> bool:
    if engine not in ("local", "spark"):
        raise UsageError(f"There is no engine {engine!r}. Choose local or spark.")
    if master and engine == "local":
        raise UsageError(f"--master {master} is for Spark. Add --engine spark.")
    return engine == "spark"


class Answering(NamedTuple):
    recommender: "Recommender"
    history: Any
    write: Callable[[Any, Any, str | None], int]  # takes batches, their schema and a path


@contextmanager
def answering(
    folder: Path,
    database: str | None,
    history: list[str] | None,
    reading: Mapping[str, Any],
    out: str | None,
    spark: bool,
    master: str | None,
) -> Iterator[Answering]:
    """Check the destination, and open the model and any history on an engine."""
    import buyagain
    from buyagain.output import files

    if not spark:
        files.check_destination(out, history or ())
        recommender = buyagain.load(folder, database)
        alone = {**reading, "known_customers": None}  # a history keeps its own customer ids
        read = recommender.read(history, alone) if history else None
        yield Answering(recommender, read, files.write_table)
        return

    from buyagain.spark import answers, parts, sessions
    from buyagain.storage.folder import current_version

    parts.check_destination(out, history or ())
    current_version(folder)  # refuse a wrong folder before Spark starts
    with sessions.command_session(master) as session:
        unread = answers.Unread(history, reading) if history else None
        yield Answering(
            answers.load(folder, database, session=session), unread, parts.write_answers
        )
