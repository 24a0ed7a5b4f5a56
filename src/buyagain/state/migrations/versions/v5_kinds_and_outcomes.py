"""Give every message a kind, and an outcome of its own in place of its day's."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("reminders", sa.Column("kind", sa.Text, nullable=False, server_default="refill"))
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
