"""Bring a database's tables up to this release, with Alembic."""

from pathlib import Path

import sqlalchemy as sa

from buyagain.errors import StorageError
from buyagain.state.database import Database

# Stated here so that opening a current database need not import Alembic.
REVISION = "5"
VERSION_TABLE = "buyagain_version"


def upgrade(database: Database) -> None:
    with database.reading() as connection:
        if _revision(connection) == REVISION:
            return
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.writing() as connection:
        found = _revision(connection)
        if found is None and (others := sa.inspect(connection).get_table_names()):
            raise StorageError(
                f"The database {database.name} holds another program's tables, such as "
                f"{others[0]!r}. Give buyagain an empty database or schema of its own."
            )
        if found is not None and found not in known:
            raise StorageError(
                f"The database {database.name} has format {found}, from a newer release of "
                f"buyagain; this one reads up to format {REVISION}. Upgrade buyagain."
            )
        config.attributes["connection"] = connection
        command.upgrade(config, REVISION)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    versions = sa.table(VERSION_TABLE, sa.column("version_num", sa.Text))
    found: str | None = connection.scalar(sa.select(versions.c.version_num))
    return found
