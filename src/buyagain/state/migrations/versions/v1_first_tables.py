"""The first tables. Released revisions are never edited."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    counters = op.create_table(
        "counters",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("customer", sa.Text, primary_key=True),
        sa.Column("is_refund", sa.Boolean, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("sequence", sa.BigInteger, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "stock",
        sa.Column("product", sa.Text, primary_key=True),
        sa.Column("available", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hidden",
        sa.Column("customer", sa.Text, primary_key=True),
        sa.Column("product", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "forgotten",
        sa.Column("digest", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reminder_days",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("staged", sa.Text),
    )
    op.create_table(
        "reminders",
        sa.Column("customer", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, index=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("held_out", sa.Boolean, nullable=False),
        sa.Column("items", sa.Text, nullable=False),
    )
    op.create_table(
        "experiments",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("control", sa.Text, nullable=False),
        sa.Column("treatment", sa.Text, nullable=False),
        sa.Column("share", sa.Float, nullable=False),
        sa.Column("goal", sa.Text, nullable=False),
        sa.Column("salt", sa.Text, nullable=False),
        sa.Column("first_day", sa.Integer, nullable=False),
        sa.Column("last_day", sa.Integer, nullable=False),
        sa.Column("stopped", sa.Boolean, nullable=False),
    )
    op.create_table(
        "widget_events",
        sa.Column("experiment", sa.Text, primary_key=True),
        sa.Column("customer", sa.Text, primary_key=True),
        sa.Column("view", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.SmallInteger, primary_key=True, autoincrement=False),
        sa.Column("product", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.bulk_insert(counters, [{"name": "events", "value": 0}, {"name": "revision", "value": 0}])
