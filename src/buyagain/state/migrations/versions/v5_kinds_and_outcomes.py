"""Give every message a kind, an address and an outcome of its own, and every erasure a day."""

import time

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("reminders", sa.Column("kind", sa.Text, nullable=False, server_default="refill"))
    op.add_column("reminders", sa.Column("address", sa.Text))
    op.create_index("ix_reminders_address", "reminders", ["address"])
    op.add_column(
        "reminders", sa.Column("failures", sa.Integer, nullable=False, server_default="0")
    )
    op.add_column(
        "forgotten", sa.Column("standing", sa.Text, nullable=False, server_default="erased")
    )
    op.add_column("forgotten", sa.Column("day", sa.Integer, nullable=False, server_default="0"))
    op.add_column(
        "forgotten", sa.Column("changed", sa.BigInteger, nullable=False, server_default="0")
    )
    # When they were erased is not known, but it was before tomorrow.
    op.execute(f"UPDATE forgotten SET day = {int(time.time()) // 86_400 + 1}")
    op.execute("INSERT INTO counters VALUES ('lists', 0), ('consents', 0)")
    arrived = "day IN (SELECT day FROM reminder_days WHERE status = 'delivered')"
    op.execute(
        f"""UPDATE reminders SET outcome = CASE
            WHEN NOT {arrived} THEN COALESCE(outcome, 'owed')
            WHEN held_out THEN 'held out'
            WHEN outcome IS NULL THEN 'listed'
            ELSE 'given up' END
        WHERE outcome IS NULL OR outcome = 'attempted'"""
    )
    op.execute("UPDATE reminder_days SET status = 'recorded' WHERE status = 'delivered'")
