"""Put a list's file in place so that, after a kill at any point, it is known whether it arrived.

The file is made in a folder beside its destination, and the database is told before the rename.
If the next run finds the file still there, the list never arrived.
"""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from buyagain.state.reminders import Status, list_days, set_day
from buyagain.state.store import State
from buyagain.storage.folder import flush

STAGE_PREFIX = ".buyagain-reminders-"


def deliver(
    state: State, day: int, write: Callable[[Path | None], object], out: Path | None
) -> None:
    """Write a recorded day's list to `out`, or to standard output, and note that it arrived."""
    if out is None:
        write(None)
        set_day(state, day, "delivered", None)
        return
    status, target = list_days(state)[day].status, out.resolve()
    staged = target.parent / f"{STAGE_PREFIX}{secrets.token_hex(6)}" / out.name
    set_day(state, day, status, str(staged))
    try:
        staged.parent.mkdir(mode=0o700)
        write(staged)
        for path in (staged, staged.parent, target.parent):
            flush(path)
        if status == "recorded":
            set_day(state, day, "renaming", str(staged))
        staged.replace(target)
        flush(target.parent)
    finally:
        settle_deliveries(state)


def settle_deliveries(state: State) -> None:
    """Record the outcome of every unfinished delivery, and remove what it left."""
    for day, entry in list_days(state).items():
        if entry.staged is None:
            continue
        status: Status = "delivered" if entry.has_arrived else "recorded"
        set_day(state, day, status, entry.staged)  # before the evidence goes
        if Path(entry.staged).parent.name.startswith(STAGE_PREFIX):
            shutil.rmtree(Path(entry.staged).parent, ignore_errors=True)
        set_day(state, day, status, None)
