"""The live database: what a shop has said since its last export. It outlives every refit.

Importing this package does not import SQLAlchemy; opening a database does.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from buyagain.state.facts import CustomerState, Event, Line
from buyagain.state.location import DatabaseUnavailableError, has_database

if TYPE_CHECKING:
    from buyagain.state.store import State

__all__ = ["CustomerState", "DatabaseUnavailableError", "Event", "Line", "open_state"]


@overload
def open_state(
    folder: str | Path, database: str | None = None, create: Literal[True] = True
) -> "State": ...
@overload
def open_state(
    folder: str | Path, database: str | None = None, *, create: bool
) -> "State | None": ...
def open_state(
    folder: str | Path, database: str | None = None, create: bool = True
) -> "State | None":
    """Open a model folder's live database, and bring its tables up to date.

    `database`, or else BUYAGAIN_DATABASE, is a PostgreSQL URL. Without one it is the database
    that the folder remembers, or SQLite inside the folder. With `create=False` a folder that
    has none gives None.
    """
    database = database or os.environ.get("BUYAGAIN_DATABASE") or None
    if not (create or database or has_database(folder)):
        return None
    from buyagain.state.opening import open_database

    return open_database(Path(folder), database, create)
