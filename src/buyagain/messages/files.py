"""Put a list's file in place so that, after a kill at any point, it is known whether it arrived.

The file is made in a folder beside its destination, and the database is told before the rename.
If the next run finds the file still there, the list never arrived.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from buyagain.progress import log
from buyagain.state.messages import ListDay, list_days, set_day
from buyagain.state.store import State
from buyagain.storage.folder import flush

STAGE_PREFIX = ".buyagain-reminders-"
STALE_ENDING = ".stale"


@contextmanager
def no_stale_list(out: Path | None) -> Iterator[None]:
    """If the block fails, move the last list out of the way of whatever would send it again."""
    last = out.stat() if out is not None and out.is_file() else None
    try:
        yield
    except BaseException:
        if out is not None and last and out.is_file() and os.path.samestat(last, out.stat()):
            set_aside(out)
        raise


def set_aside(out: Path) -> None:
    log.warning("Moved the last list to %s.", out.replace(f"{out}{STALE_ENDING}"))


def deliver(
    state: State, day: int, write: Callable[[Path | None], object], out: Path | None
) -> None:
    """Write a recorded day's list to `out`, or to standard output, and note that it arrived."""
    if out is None:
        write(None)
        set_day(state, day, ListDay(), settled=True)
        return
    target = out.resolve()
    staged = target.parent / f"{STAGE_PREFIX}{secrets.token_hex(6)}" / out.name
    set_day(state, day, ListDay(str(staged)))
    try:
        staged.parent.mkdir(mode=0o700)
        write(staged)
        for path in (staged, staged.parent, target.parent):
            flush(path)
        set_day(state, day, ListDay(str(staged), renaming=True))
        staged.replace(target)
        Path(f"{out}{STALE_ENDING}").unlink(missing_ok=True)
        flush(target.parent)
    finally:
        settle_deliveries(state)


def settle_deliveries(state: State) -> None:
    """Record the outcome of every unfinished delivery, and remove what it left."""
    for day, entry in list_days(state).items():
        if entry.staged is None:
            continue
        set_day(state, day, ListDay(entry.staged), entry.has_arrived)  # before the evidence goes
        if Path(entry.staged).parent.name.startswith(STAGE_PREFIX):
            shutil.rmtree(Path(entry.staged).parent, ignore_errors=True)
        set_day(state, day, ListDay())
