"""Alembic's entry point. `state.schema` supplies the connection and commits."""

from alembic import context

from buyagain.state.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
