"""Notes and progress on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from buyagain import progress

QUIET_SECONDS = 1.0
LOGGED_EVERY_SECONDS = 10.0


def note(text: str) -> None:
    print(text, file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


class _Bars:
    """Shows a bar on a terminal and an occasional line in a log. Quick work shows nothing."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, TaskID

        self.bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self.tasks: dict[str, TaskID] = {}
        self.last_shown = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        waited = time.monotonic() - self.last_shown
        if not self.bars.console.is_terminal:
            if waited > LOGGED_EVERY_SECONDS and 0 < done < total:
                note(f"{label}: {done} of {total}")
                self.last_shown = time.monotonic()
        elif done < total and waited > QUIET_SECONDS:
            if label not in self.tasks:
                self.tasks[label] = self.bars.add_task(label)
            self.bars.update(self.tasks[label], completed=done, total=total)
            self.bars.start()
        elif label in self.tasks:
            self.bars.remove_task(self.tasks.pop(label))
            if not self.tasks:
                self.bars.stop()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's notes and progress for the length of a command."""
    bars, notes = _Bars(), _Notes()
    progress.log.addHandler(notes)
    progress.log.setLevel(logging.INFO)
    token = progress.listener.set(bars)
    try:
        yield
    finally:
        if bars.tasks:
            bars.bars.stop()
        progress.listener.reset(token)
        progress.log.removeHandler(notes)
