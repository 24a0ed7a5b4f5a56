"""Keep every copy of an order until the ledger holds it, and people's choices about e-mail."""

import json

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT sequence, customer, id, body FROM events")).all()
    op.drop_table("events")
    events = op.create_table(
        "events",
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("customer", sa.Text, nullable=False, index=True),
        sa.Column("order", sa.Text, nullable=False, index=True),
        sa.Column("shop_id", sa.BigInteger, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.bulk_insert(
        events,
        [
            {
                "sequence": sequence,
                "customer": customer,
                "order": json.loads(body).get("refers_to") or id,
                "body": body,
            }
            for sequence, customer, id, body in rows
        ],
    )
    op.create_table(
        "consents",
        sa.Column("customer", sa.Text, primary_key=True),
        sa.Column("subscribed", sa.Boolean, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
