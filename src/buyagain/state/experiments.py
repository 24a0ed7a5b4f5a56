"""Experiments, and what customers saw and clicked."""

from typing import TYPE_CHECKING

import sqlalchemy as sql

from buyagain.state.tables import metadata

if TYPE_CHECKING:
    pass

NO_EXPERIMENT = ""

experiments = sql.Table(
    "experiments",
    metadata,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("control", sql.Text, nullable=False),
    sql.Column("treatment", sql.Text, nullable=False),
    sql.Column("share", sql.Float, nullable=False),
    sql.Column("goal", sql.Text, nullable=False),
    sql.Column("salt", sql.Text, nullable=False),
    sql.Column("first_day", sql.Integer, nullable=False),
    sql.Column("last_day", sql.Integer, nullable=False),
    sql.Column("stopped", sql.Boolean, nullable=False),
)

# The key makes an event count once however often it is sent. Its order keeps each customer's
# events together, so that a report reads them in one pass without sorting.
widget_events = sql.Table(
    "widget_events",
    metadata,
    sql.Column("experiment", sql.Text, primary_key=True),
    sql.Column("customer", sql.Text, primary_key=True),
    sql.Column("view", sql.BigInteger, primary_key=True, autoincrement=False),
    sql.Column("kind", sql.SmallInteger, primary_key=True, autoincrement=False),
    sql.Column("product", sql.Text, primary_key=True),
    sql.Column("day", sql.Integer, nullable=False),
    sqlite_with_rowid=False,
)
